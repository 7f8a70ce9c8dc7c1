package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
)

const financeRole = "turndown-ui-finance"

// asking is what the reviews were given, and what to ask for.
type asking struct {
	*signin.Identity
	SeesSavings bool
	Requests    []request
}

// request is a message to the platform team, with the binding that grants it.
type request struct{ Role, Title, Gives, Message, Binding string }

func (s *server) access(v visit) screen {
	name := v.URL.Query().Get("namespace")
	if !isNamespace(name) {
		name = ""
	}
	if v.URL.Query().Get("role") == "finance" {
		return s.financeScreen(v, http.StatusOK, "Your access")
	}
	return s.accessScreen(v, http.StatusOK, "Your access", name)
}

func (s *server) accessScreen(v visit, status int, title, namespace string) screen {
	page, user := asking{Identity: v.who, SeesSavings: v.rights.SeesAllSavings()}, v.who.Name
	page.Requests = []request{{
		Role: s.UserRole, Title: "To see and wake " + cmp.Or(namespace, "an environment"),
		Gives:   "You can then see it, wake it, keep it awake and put it to sleep.",
		Message: "Please give " + user + " the role " + s.UserRole + " in the namespace " + cmp.Or(namespace, "of my team") + ".",
		Binding: binding("RoleBinding", cmp.Or(namespace, "NAMESPACE"), "turndown-", s.UserRole, user),
	}}
	if !page.SeesSavings && namespace == "" {
		page.Requests = append(page.Requests, request{
			Role: financeRole, Title: "To see every team’s savings",
			Gives:   "This is for finance. It shows the savings and lets you download them. It shows nothing else, and can change nothing.",
			Message: "Please give " + user + " the role " + financeRole + " for the whole cluster.",
			Binding: binding("ClusterRoleBinding", "", "turndown-finance-", financeRole, user),
		})
	}
	return screen{Status: status, Template: "access", Title: title, Content: page}
}

// financeScreen is accessScreen with the finance role first.
func (s *server) financeScreen(v visit, status int, title string) screen {
	made := s.accessScreen(v, status, title, "")
	slices.Reverse(made.Content.(asking).Requests)
	return made
}

// binding has a name that differs between users, so that applying one takes nothing from another user.
func binding(kind, namespace, prefix, role, user string) string {
	written, _ := yaml.Marshal(rbacv1.RoleBinding{ // it has only strings, and the fields of both kinds
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: prefix + strings.NewReplacer("/", "-", "%", "-").Replace(user)},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	})
	return string(written)
}
