package importer_test

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// settings are flags, variables or annotations, under their real names.
type settings = map[string]string

// An installation is a downscaler's Deployment, and the Namespaces around it.
type installation struct {
	flags, env settings
	namespaces map[string]settings
}

// option returns a flag, or else its variable.
func (i installation) option(flag, fallback string) string {
	if value, ok := i.flags[flag]; ok {
		return value
	} else if value, ok := i.env[variableFor(flag)]; ok {
		return value
	}
	return fallback
}

func variableFor(flag string) string { return strings.ToUpper(strings.ReplaceAll(flag, "-", "_")) }

func (i installation) acts(kind string) bool {
	return slices.Contains(strings.Split(i.option("include-resources", "deployments"), ","), strings.ToLower(kind)+"s")
}

// A span says whether a time is in it.
type span func(time.Time) bool

func fixed(value bool) span { return func(time.Time) bool { return value } }

var (
	weeklyText = regexp.MustCompile(`^(?:(\w{3})-(\w{3}) )?(\d\d):(\d\d)-(\d\d):(\d\d)(?: (\S+))?$`)
	stampText  = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[-+]\d\d:\d\d)`)
)

// weekly reads days, times and a zone. Whether the times may wrap is the caller's affair.
func (i installation) weekly(item string, wraps bool) span {
	parts := weeklyText.FindStringSubmatch(item)
	if parts == nil {
		return nil
	}
	if parts[1] == "" {
		parts[1], parts[2], _ = strings.Cut(i.env["DEFAULT_WEEKFRAME"], "-")
	}
	zone := cmp.Or(parts[7], i.env["DEFAULT_TIMEZONE"])
	if parts[1] == "" || zone == "" {
		return nil
	}
	day := func(name string) int { return strings.Index("sunmontuewedthufrisat", strings.ToLower(name)) / 3 }
	first, last, place := day(parts[1]), day(parts[2]), zoneNamed(zone)
	from, until := number(parts[3])*100+number(parts[4]), number(parts[5])*100+number(parts[6])
	return func(at time.Time) bool {
		local := at.In(place)
		clock := local.Hour()*100 + local.Minute()
		onDay := (int(local.Weekday())-first+7)%7 <= (last-first+7)%7
		return onDay && (from <= clock && clock < until || wraps && until < from && (clock >= from || clock < until))
	}
}

func stampsIn(item string) (stamps []time.Time) {
	for _, text := range stampText.FindAllString(item, -1) {
		stamp, _ := time.Parse(time.RFC3339, text)
		stamps = append(stamps, stamp)
	}
	return stamps
}

// pythonSpan is nil for a text that py-kube-downscaler raises an error on.
func (i installation) pythonSpan(text string) span {
	if lower := strings.ToLower(text); lower == "always" || lower == "never" {
		return fixed(lower == "always")
	}
	var items []span
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if ends := stampsIn(item); len(ends) == 2 && !strings.ContainsAny(item, "Z ") {
			items = append(items, func(at time.Time) bool { return !at.Before(ends[0]) && !at.After(ends[1]) })
		} else if items = append(items, i.weekly(item, false)); items[len(items)-1] == nil {
			return nil
		}
	}
	return func(at time.Time) bool { return slices.ContainsFunc(items, func(in span) bool { return in(at) }) }
}

// goSpan is nil for a text that GoKubeDownscaler cannot use.
func (i installation) goSpan(text string) span {
	var items []span
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		switch ends, lower := stampsIn(item), strings.ToLower(item); {
		case slices.Contains([]string{"always", "true", "never", "false"}, lower):
			items = append(items, fixed(lower == "always" || lower == "true"))
		case len(ends) == 2:
			items = append(items, func(at time.Time) bool { return !at.Before(ends[0]) && at.Before(ends[1]) })
		default:
			if items = append(items, i.weekly(item, true)); items[len(items)-1] == nil {
				return nil
			}
		}
	}
	return func(at time.Time) bool { return slices.ContainsFunc(items, func(in span) bool { return in(at) }) }
}

// anyMatches tries each pattern of a list, set into a frame, on each of the texts.
func anyMatches(list, frame string, texts ...string) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(pattern string) bool {
		return slices.ContainsFunc(texts, regexp.MustCompile(fmt.Sprintf(frame, pattern)).MatchString)
	})
}

func (w *workload) labelTexts() (texts []string) {
	for key, value := range w.labels {
		texts = append(texts, key+"="+value)
	}
	return texts
}

func leftAlone(time.Time) int32 { return up }

// pythonOracle is py-kube-downscaler's decision on one workload.
func (i installation) pythonOracle(w *workload) oracle {
	const whole = "^(?:%s)$"
	inReach := !anyMatches(i.option("exclude-namespaces", "kube-system"), whole, w.namespace)
	if only := i.option("namespace", ""); only != "" {
		inReach = slices.Contains(strings.Split(only, ","), w.namespace)
	}
	labels := i.option("matching-labels", "")
	if _, dry := i.flags["dry-run"]; dry || !inReach || !i.acts(w.kind) || labels != "" && !anyMatches(labels, whole, w.labelTexts()...) ||
		slices.Contains(strings.Split(i.option("exclude-deployments", "py-kube-downscaler,kube-downscaler,downscaler"), ","), w.name) {
		return leftAlone
	}

	namespace := i.namespaces[w.namespace]
	var excludedUntil time.Time
	for _, annotations := range []settings{namespace, w.annotations} {
		if value, ok := annotations["downscaler/exclude"]; ok && strings.ToLower(value) != "false" {
			return leftAlone
		}
		if until, err := time.Parse("2006-01-02T15:04:05Z", annotations["downscaler/exclude-until"]); err == nil && until.After(excludedUntil) {
			excludedUntil = until
		}
	}
	inherited := func(key, flag, fallback string) string {
		return cmp.Or(w.annotations["downscaler/"+key], namespace["downscaler/"+key], i.option(flag, fallback))
	}
	forced := func(key string) span {
		if text := strings.ToLower(namespace["downscaler/"+key]); text == "" || text == "true" || text == "false" {
			return fixed(text == "true")
		}
		return i.pythonSpan(namespace["downscaler/"+key])
	}
	forceUp, forceDown := forced("force-uptime"), forced("force-downtime")
	upText, downText := inherited("upscale-period", "upscale-period", "never"), inherited("downscale-period", "downscale-period", "never")
	hasPeriods := upText != "never" || downText != "never"
	if !hasPeriods {
		upText, downText = inherited("uptime", "default-uptime", "always"), inherited("downtime", "default-downtime", "never")
	}
	inUp, inDown, size := i.pythonSpan(upText), i.pythonSpan(downText), int32(number(inherited("downtime-replicas", "downtime-replicas", "0")))
	countsAsOne := w.kind == "CronJob" || w.kind == "DaemonSet"
	if forceUp == nil || forceDown == nil || size < 0 || number(cmp.Or(namespace["downscaler/downtime-replicas"], "0")) < 0 || countsAsOne && size > 0 {
		return leftAlone
	}

	current := int32(up)
	return func(at time.Time) int32 {
		switch {
		case at.Before(excludedUntil) || forceUp(at):
			current = up
		case forceDown(at):
			current = size
		case inUp == nil || inDown == nil, hasPeriods && inUp(at) == inDown(at):
		case inUp(at) && !inDown(at):
			current = up
		default:
			current = size
		}
		return current
	}
}

// goLevel is the settings of a workload, a Namespace, the flags or the variables.
type goLevel struct {
	spans settings
	in    map[string]span
}

// goLevels returns the four levels, the nearest first, or nil if one cannot be used.
func (i installation) goLevels(w *workload) []goLevel {
	levels := []goLevel{{spans: settings{}}, {spans: settings{}}, {spans: settings{}}, {spans: settings{}}}
	for key, flag := range map[string]string{
		"uptime": "default-uptime", "downtime": "default-downtime", "upscale-period": "upscale-period", "downscale-period": "downscale-period",
		"force-uptime": "force-uptime", "force-downtime": "force-downtime", "exclude": "explicit-include",
	} {
		for n, text := range []string{w.annotations["downscaler/"+key], i.namespaces[w.namespace]["downscaler/"+key], i.flags[flag], i.env[variableFor(flag)]} {
			if text != "" {
				levels[n].spans[key] = text
			}
		}
	}
	for n, level := range levels {
		levels[n].in = map[string]span{}
		for key, text := range level.spans {
			if levels[n].in[key] = i.goSpan(text); levels[n].in[key] == nil {
				return nil
			}
		}
		var ways int
		for _, text := range []string{level.spans["uptime"], level.spans["downtime"], level.spans["upscale-period"] + level.spans["downscale-period"]} {
			ways += min(len(text), 1)
		}
		if ways > 1 {
			return nil
		}
	}
	return levels
}

func nearestWith(levels []goLevel, keys ...string) goLevel {
	for _, level := range levels {
		if slices.ContainsFunc(keys, func(key string) bool { return level.in[key] != nil }) {
			return level
		}
	}
	return goLevel{}
}

func (l goLevel) holds(key string, at time.Time) bool { return l.in[key] != nil && l.in[key](at) }

// goOracle is GoKubeDownscaler's decision on one workload.
func (i installation) goOracle(w *workload) oracle {
	const (
		anywhere = "%s"
		unset    = "^$"
	)
	trimmed := func(list string) string { return strings.ReplaceAll(list, " ", "") }
	only, labels := i.flags["namespace"], i.flags["matching-labels"]
	levels := i.goLevels(w)
	if _, dry := i.flags["dry-run"]; dry || levels == nil || !i.acts(w.kind) || only != "" && !slices.Contains(strings.Split(only, ","), w.namespace) ||
		labels != "" && !anyMatches(labels, anywhere, w.labelTexts()...) ||
		anyMatches(trimmed(i.option("exclude-namespaces", "kube-system,kube-downscaler")), anywhere, w.namespace) ||
		anyMatches(trimmed(i.option("exclude-deployments", unset)), anywhere, w.name) {
		return leftAlone
	}

	size, wakesExcluded := int32(number(cmp.Or(i.flags["downtime-replicas"], "0"))), false
	var excludedUntil time.Time
	for _, annotations := range []settings{i.namespaces[w.namespace], w.annotations} {
		if text, ok := annotations["downscaler/downscale-replicas"]; ok {
			if size = int32(number(text)); size < 0 {
				return leftAlone
			}
		}
		if text, ok := annotations["downscaler/upscale-excluded"]; ok {
			wakesExcluded = strings.EqualFold(text, "true")
		}
		if until, _ := time.Parse(time.RFC3339, annotations["downscaler/exclude-until"]); until.After(excludedUntil) {
			excludedUntil = until
		}
	}
	exclusion, force := nearestWith(levels, "exclude"), nearestWith(levels, "force-uptime", "force-downtime")
	times := nearestWith(levels, "uptime", "downtime", "upscale-period", "downscale-period")

	current := int32(up)
	return func(at time.Time) int32 {
		raise, lower := force.holds("force-uptime", at), force.holds("force-downtime", at)
		switch {
		case exclusion.holds("exclude", at) || at.Before(excludedUntil):
			raise, lower = wakesExcluded, false
		case raise || lower:
		case times.in["downtime"] != nil:
			raise, lower = !times.holds("downtime", at), times.holds("downtime", at)
		case times.in["uptime"] != nil:
			raise, lower = times.holds("uptime", at), !times.holds("uptime", at)
		default:
			raise, lower = times.holds("upscale-period", at), times.holds("downscale-period", at)
		}
		if raise && !lower {
			current = up
		} else if lower && !raise {
			current = size
		}
		return current
	}
}

// A drawing makes up the settings of one cluster.
type drawing struct {
	dice
	python bool
	now    time.Time
	home   string
}

func (d drawing) stamp(offset string) string {
	return d.now.Add(time.Duration(d.IntN(14*48)-4*48)*tick).Format("2006-01-02T15:04:05") + offset
}

func (d drawing) spans() string {
	switch {
	case d.oneIn(12):
		return d.pick("always", "never", "never", "Never", "true", "false")
	case d.oneIn(50):
		return d.pick("always ", "1", "Mon-Fri  08:00-18:00 UTC", "weekends")
	}
	var items []string
	for range 1 + d.IntN(2) {
		from, until, zone := d.IntN(48), d.IntN(49), d.home
		if until < from && !d.oneIn(4) {
			from, until = until, from
		}
		if d.oneIn(15) {
			zone = d.zone()
		}
		item := fmt.Sprintf("%02d:%02d-%02d:%02d", from/2, from%2*30, until/2, until%2*30)
		if !d.oneIn(20) {
			item = d.pick("Mon-Fri", "mon-SUN", "Sat-Sun", "Sun-Thu", "Wed-Wed") + " " + item + " " + zone
		}
		if d.oneIn(6) {
			item = d.stamp("+00:00") + "-" + d.stamp("+01:00")
		}
		items = append(items, item)
	}
	return strings.Join(items, d.pick(",", ", "))
}

// times sets an uptime, a downtime or periods, and now and then a mix of them.
func (d drawing) times(set func(key, value string)) {
	for again := true; again; again = d.oneIn(10) {
		for key := range strings.FieldsSeq(d.pick("uptime", "uptime", "uptime", "downtime", "downtime", "downtime", "upscale-period downscale-period", d.pick("upscale-period", "downscale-period"))) {
			set(key, d.spans())
		}
	}
}

func (d drawing) annotations() settings {
	annotations := settings{}
	set := func(key, value string) { annotations["downscaler/"+key] = value }
	if d.oneIn(3) {
		d.times(set)
	}
	for _, choice := range [][2]string{
		{"exclude", d.pick("true", "false", "False", "false ", d.spans())}, {"exclude-until", d.stamp("Z")},
		{"force-uptime", d.pick("true", "false", d.spans(), d.spans())}, {"force-downtime", d.pick("true", "false", d.spans(), d.spans())},
		{"downtime-replicas", d.pick("0", "1", "2", "1", "few")}, {"downscale-replicas", d.pick("0", "1", "2", "1", "few")},
		{"upscale-excluded", d.pick("true", "True", "false")},
	} {
		if d.oneIn(12) {
			set(choice[0], choice[1])
		}
	}
	return annotations
}

func (d drawing) installation() installation {
	i := installation{settings{}, settings{}, map[string]settings{}}
	set := func(flag, value string) {
		if hasVariable := d.python || strings.HasPrefix(flag, "exclude-") || strings.HasPrefix(flag, "default-") || strings.HasSuffix(flag, "-period"); hasVariable && d.oneIn(2) {
			i.env[variableFor(flag)] = value
		} else {
			i.flags[flag] = value
		}
	}
	if !d.oneIn(4) {
		d.times(func(key, value string) {
			if strings.HasSuffix(key, "time") {
				key = "default-" + key
			}
			set(key, value)
		})
	}
	for _, choice := range [][2]string{
		{"exclude-namespaces", d.list(2, "prod", "^prod$", "prod.*", `team-\d+`, "(dev|qa)", ".*-eu$", "[a-p]+", "shop", "^team-[0-9]$", " dev", "", "pre-?prod")},
		{"exclude-deployments", d.list(2, "db", "web", "^web$", "web.*", "api.v1", `web-\d+`, " db", "(?i)DB")},
		{"include-resources", "deployments," + d.list(3, "statefulsets", "cronjobs", "daemonsets", "scaledobjects")},
		{"include-resources", d.list(3, "deployments", "statefulsets", "cronjobs", "scaledobjects")},
		{"namespace", d.pick("", "", d.list(3, "dev", "shop", "prod", "team-1", "team-*"))},
		{"matching-labels", d.pick("", "", d.list(2, "tier=web", "^tier=db$", "tier=w.*", "team=a"))},
		{"downtime-replicas", d.pick("0", "1")},
	} {
		if d.oneIn(3) && (choice[1] != "" || d.python) {
			set(choice[0], choice[1])
		}
	}
	if d.oneIn(2) {
		i.env["DEFAULT_TIMEZONE"], i.env["DEFAULT_WEEKFRAME"] = d.home, "Mon-Fri"
	}
	if d.oneIn(40) {
		i.flags["dry-run"] = ""
	}
	if !d.python && d.oneIn(10) {
		i.flags[d.pick("explicit-include", "force-uptime", "force-downtime")] = d.pick("true", d.spans())
	}
	return i
}

func (i installation) document(tool string) map[string]any {
	var args []string
	var env []settings
	for _, flag := range slices.Sorted(maps.Keys(i.flags)) {
		args = append(args, strings.Replace("--"+flag+"="+i.flags[flag], "dry-run=", "dry-run", 1))
	}
	for _, name := range slices.Sorted(maps.Keys(i.env)) {
		env = append(env, settings{"name": name, "value": i.env[name]})
	}
	container := map[string]any{"name": "main", "image": "registry.example/" + tool + ":1", "args": args, "env": env}
	return map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": settings{"namespace": "tools", "name": "old"},
		"spec": map[string]any{"template": map[string]any{"spec": map[string]any{"containers": []any{container}}}},
	}
}

func drawDownscaler(tool string, random dice) trial {
	d := drawing{random, tool == py, random.now(), random.zone()}
	i := d.installation()
	c := trial{now: d.now, documents: []any{i.document(tool)}}
	decide := map[string]func(*workload) oracle{py: i.pythonOracle, gkd: i.goOracle}[tool]
	namespaces := []string{"dev", "shop", "prod", "prod-eu", "preprod", "team-1", "team-2x", "team-33", "my-kube-system"}
	kinds := append(slices.Clone(greenKinds), greenKinds[0], greenKinds[0], [2]string{"apps/v1", "DaemonSet"})
	names := []string{"web", "web-1", "web-2b", "db", "mongodb", "api.v1", "api-v1", "downscaler"}
	for n, index := range d.Perm(len(namespaces))[:4] {
		namespace, isNew := namespaces[index], n == 0
		if !isNew {
			i.namespaces[namespace] = d.annotations()
			c.documents = append(c.documents, map[string]any{
				"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": namespace, "annotations": i.namespaces[namespace]},
			})
		}
		for _, index := range d.Perm(len(names))[:3] {
			kind := kinds[d.IntN(len(kinds))]
			w := &workload{apiVersion: kind[0], kind: kind[1], namespace: namespace, name: names[index], later: isNew || d.oneIn(8)}
			w.labels = d.labels(map[string][]string{"tier": {"web", "webhook", "db"}, "team": {"a", "b"}}, "tier", "team")
			s := subject{workload: w, origins: []string{w.String(), "Namespace/" + namespace, "Deployment/tools/old"}}
			if !w.later {
				w.annotations = d.annotations()
				c.documents = append(c.documents, w.document())
			}
			s.oracle = decide(w)
			if !w.later && w.kind == "Deployment" && d.oneIn(5) {
				w.scaler = &workload{
					apiVersion: "keda.sh/v1alpha1", kind: "ScaledObject", namespace: namespace, name: w.name, target: w.name, labels: w.labels, annotations: d.annotations(),
				}
				c.documents, s.origins = append(c.documents, w.scaler.document()), append(s.origins, w.scaler.String())
				if i.acts(w.scaler.kind) {
					s.oracle = decide(w.scaler) // Go then skips the target, and KEDA undoes what Python does to it
				}
			}
			c.subjects = append(c.subjects, s)
		}
	}
	return c
}

func TestDownscalersAgreeWithTheirOracles(t *testing.T) {
	for _, tool := range []string{py, gkd} {
		t.Run(tool, func(t *testing.T) {
			compareWithOracle(t, tool, func(d dice) trial { return drawDownscaler(tool, d) })
		})
	}
}
