package cause

// The reasons that no problem in a schedule's status has, and those of them that an answer treats apart.
const (
	NoNodeFits       = "NoNodeFits"
	ImageNotPulled   = "ImageNotPulled"
	CrashLoop        = "CrashLoop"
	ConfigMissing    = "ConfigMissing"
	ProbeFailing     = "ProbeFailing"
	VolumeNotReady   = "VolumeNotReady"
	CannotStart      = "CannotStart"
	QuotaExceeded    = "QuotaExceeded"
	AdmissionRefused = "AdmissionRefused"
	// NotReady is for pods that are missing with no known cause.
	NotReady = "NotReady"

	NeedNotReady     = "NeedNotReady"
	NeedNotDeclared  = "NeedNotDeclared"
	PoolStarting     = "PoolStarting"
	DatabaseStarting = "DatabaseStarting"
	// InLine is a sleep or a wake that waits for another.
	InLine       = "InLine"
	GracePeriod  = "GracePeriod"
	SleepBlocked = "SleepBlocked"

	CommitRefused     = "CommitRefused"
	ControllerStopped = "ControllerStopped"
	ControllerSilent  = "ControllerSilent"
)

// IsOfPods reports whether a reason ends once the workload is ready.
func IsOfPods(reason string) bool {
	switch reason {
	case NoNodeFits, ImageNotPulled, CrashLoop, ConfigMissing, ProbeFailing, VolumeNotReady, CannotStart:
		return true
	}
	return reason == QuotaExceeded || reason == AdmissionRefused || reason == NotReady
}

type words struct{ summary, advice string }

const (
	askPlatform = "Send the details to the platform team."
	runDoctor   = "Ask the platform team to run turndown doctor."
)

var byReason = map[string]words{
	NoNodeFits: {
		"No machine can take it.",
		"If machines are being added, wait. If not, have a developer lower its requests or correct its node selector, " +
			"or ask the platform team for a machine that fits.",
	},
	ImageNotPulled: {"Its software cannot be downloaded.", "Have a developer check the image's name and tag, and its pull secret."},
	CrashLoop:      {"It starts and then crashes, again and again.", "Have a developer read its last log, with kubectl logs --previous."},
	ConfigMissing: {
		"A setting or a password that it needs is missing.", "Have a developer create the ConfigMap or Secret, or correct its name or key.",
	},
	ProbeFailing:   {"It has started, but fails its health check.", "Have a developer read its log, and check the probe's path and port."},
	VolumeNotReady: {"Its storage is not available.", "Have a developer check its volume claim, or send the details to the platform team."},
	CannotStart:    {"It cannot be started.", "Send the details to a developer."},
	QuotaExceeded: {
		"It does not fit within the team's allowance.", "Have a developer set or lower its requests, or ask the platform team for more quota.",
	},
	AdmissionRefused: {
		"A rule of the cluster refuses to run it.", "Have a developer change what the rule objects to, or ask the platform team about the rule.",
	},
	NotReady:     {"It is not ready, and Kubernetes gives no cause.", "If this lasts, have a developer run kubectl describe on its pods."},
	NeedNotReady: {"Something that it needs is not ready.", "Tell the team that runs what it needs, or the platform team."},
	NeedNotDeclared: {
		"One namespace calls another, which can be asleep while the caller is awake.",
		"Add the namespace that is called to the needs of the caller's schedule.",
	},

	PoolStarting:     {summary: "Its machines are starting."},
	DatabaseStarting: {summary: "Its database is starting, which can take several minutes."},
	InLine:           {summary: "It waits for something else to go first."},
	GracePeriod:      {summary: "It was started during the sleep, so it may run for a while."},

	CommitRefused: {
		"The latest change to the schedules was refused, so the earlier ones still apply.",
		"Have its author run turndown check, and push a correction.",
	},
	ControllerStopped: {"turndown is not running, so nothing sleeps or wakes.", runDoctor},
	ControllerSilent:  {"turndown should have acted by now, and has not. It is stopped, or far behind.", runDoctor},

	"WakeFailed":          {"The cluster refused to wake it.", "It is tried again every few seconds. " + askPlatform},
	"SleepFailed":         {"The cluster refused to put it to sleep.", askPlatform},
	"WakeCheckFailed":     {"It stays awake, as the cluster would refuse to wake it again.", askPlatform},
	"WakeBlocked":         {summary: "Its wake waits for a restore or an upgrade."},
	SleepBlocked:          {"It is not safe to start a sleep, so what runs stays awake.", askPlatform},
	"StillRunning":        {"It was put to sleep, but still runs.", askPlatform},
	"Contested":           {"Another tool keeps starting it, so it is left awake.", askPlatform},
	"UnreadableRecord":    {"turndown cannot read how large it was, and leaves it as it is.", askPlatform},
	"InvalidSpec":         {"A schedule has a mistake, so what it covers stays awake.", "Have its author correct what the details name."},
	"NeedMatchesNothing":  {"Something that it is said to need does not exist.", "Have the schedule's author correct its needs."},
	"HookFailed":          {"A message to another system could not be sent.", askPlatform},
	"NoWaker":             {"It stays awake, as a visit could not wake it again.", askPlatform},
	"UseUnknown":          {"It stays awake, as turndown cannot tell whether anyone is using it.", askPlatform},
	"NotCovered":          {summary: "A visit to one of its addresses does not wake it."},
	"PoolWakeFailed":      {"Its machines could not be started.", "It is being tried again. " + askPlatform},
	"PoolSleepFailed":     {"Some machines could not be switched off.", askPlatform},
	"DatabaseWakeFailed":  {"Its database could not be started.", "It is being tried again. " + askPlatform},
	"DatabaseSleepFailed": {"A database could not be stopped.", askPlatform},
	"DatabaseRefused":     {"A database cannot be stopped.", askPlatform},
	"DrainBlocked":        {"Some machines stay on, as something on them would not move.", askPlatform},
	"NodeKept":            {summary: "Some machines stay on for what runs on them."},
	"Backend":             {summary: "It stays awake, as the cluster itself depends on it."},
	"DeletesVolumes":      {summary: "It stays awake, as a sleep would lose its data."},
	"NoWayBack":           {summary: "It stays awake, as nothing could wake it again."},
	"CannotSleep":         {summary: "It stays awake, as it cannot sleep safely."},
	"NoRule":              {summary: "It stays awake, as turndown does not know how to put it to sleep."},
}

// whileWaiting has the words for what is no failure yet.
var whileWaiting = map[string]words{
	NotReady:       {summary: "It is starting."},
	ProbeFailing:   {summary: "It has started, and does not pass its health check yet."},
	VolumeNotReady: {summary: "It waits for its storage."},
	CannotStart:    {summary: "It is starting, and a first try has failed."},
	NeedNotReady:   {summary: "It waits for something that it needs."},
}

func wordsFor(reason string, level Level) words {
	if said, known := whileWaiting[reason]; known && level == Waiting {
		return said
	}
	if said, known := byReason[reason]; known {
		return said
	}
	if level == Failure {
		return words{"Something has failed.", askPlatform}
	}
	return words{summary: "Something is not quite as the schedule asks."}
}
