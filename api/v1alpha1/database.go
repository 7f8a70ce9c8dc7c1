package v1alpha1

import "strings"

// DatabaseTag is the tag or label by which a database's owner lets one cluster stop it. Its value is that cluster's --cluster-name.
const DatabaseTag = "turndown"

// Database selects managed databases. Each must also carry the tag or label turndown, with this cluster's name.
type Database struct {
	// Provider is the API that manages them.
	Provider DatabaseProvider `json:"provider"`
	// Location is an AWS region, a Google Cloud project, or Azure's SUBSCRIPTION[/RESOURCE_GROUP].
	Location string `json:"location"`
	// Name is a database's name or a glob.
	Name string `json:"name"`
	// Backups is Weekly, the default, to have each database up for its backup window once a week, or Skip.
	Backups Backups `json:"backups,omitempty"`
}

// Backups says whether a sleep gives way to a database's backup window.
// +kubebuilder:validation:Enum=Weekly;Skip
type Backups string

// The values of Backups.
const (
	BackupsWeekly Backups = "Weekly"
	BackupsSkip   Backups = "Skip"
)

// Covers reports whether a database lies in the entry's location, whatever its name.
func (d Database) Covers(ref DatabaseRef) bool {
	return d.Provider == ref.Provider && strings.HasPrefix(strings.ToLower(ref.Location)+"/", strings.ToLower(d.Location)+"/")
}

// DatabaseProvider is an API that manages databases.
// +kubebuilder:validation:Enum=rds;cloudsql;azure-postgres;azure-mysql
type DatabaseProvider string

// The database providers.
const (
	ProviderRDS           DatabaseProvider = "rds"
	ProviderCloudSQL      DatabaseProvider = "cloudsql"
	ProviderAzurePostgres DatabaseProvider = "azure-postgres"
	ProviderAzureMySQL    DatabaseProvider = "azure-mysql"
)

// DatabaseRef names one database.
type DatabaseRef struct {
	// Name is the database's name.
	Name string `json:"name"`
	// Provider is the API that manages it.
	Provider DatabaseProvider `json:"provider"`
	// Location is its region, its project, or its SUBSCRIPTION/RESOURCE_GROUP.
	Location string `json:"location"`
}

// Object is the database's name in problems: Database/PROVIDER/LOCATION/NAME.
func (r DatabaseRef) Object() string {
	return "Database/" + string(r.Provider) + "/" + r.Location + "/" + r.Name
}

// DatabaseStatus describes one database.
type DatabaseStatus struct {
	DatabaseRef `json:",inline"`
	// Phase is Awake, FallingAsleep, Asleep or Waking.
	Phase Phase `json:"phase"`
	// Message says what the database waits for, or why it is left as it is.
	Message string `json:"message,omitempty"`
	// BackupWindow is when it is up each week for its backup, whatever its schedules say, such as Wed 03:00-03:30 UTC.
	BackupWindow string `json:"backupWindow,omitempty"`
	// LastStopDuration is how long its last stop took.
	LastStopDuration string `json:"lastStopDuration,omitempty"`
	// LastStartDuration is how long its last start took.
	LastStartDuration string `json:"lastStartDuration,omitempty"`
}
