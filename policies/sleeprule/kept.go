package sleeprule

const (
	serverSize    Pointer = "/spec/pxc/size"
	haproxySize   Pointer = "/spec/haproxy/size"
	proxySQLSize  Pointer = "/spec/proxysql/size"
	unsafeServers Pointer = "/spec/unsafeFlags/pxcSize"
	unsafeProxies Pointer = "/spec/unsafeFlags/proxySize"
)

// xtraDBSizes are what a restore of an XtraDB cluster changes, and means to put back. It takes a paused cluster's sizes for zero.
var xtraDBSizes = []Pointer{serverSize, haproxySize, proxySQLSize, unsafeServers, unsafeProxies}

// keepable reports whether a value is a size or a flag.
func keepable(value Value) bool {
	n, isSize := Field{}.count(value)
	return isSize && value == number(n) || value == "true" || value == "false"
}

func (o *Object) liveKept() map[Pointer]Value {
	var values map[Pointer]Value
	for _, path := range o.Rule.Kept {
		if value := o.live(path).value; keepable(value) {
			if values == nil {
				values = map[Pointer]Value{}
			}
			values[path] = value
		}
	}
	return values
}

// shrunk reports whether a sleeping cluster is as a restore leaves it: with no proxy,
// and with no server or, after a point-in-time recovery, with the one that it needed for that.
func (o *Object) shrunk() bool {
	if len(o.Rule.Kept) == 0 || o.Record == nil || o.memo.Kept[serverSize] == Absent {
		return false
	}
	none := func(path Pointer) bool { return o.live(path).value == Absent || o.live(path).value == "0" }
	replayed := o.live(serverSize).value == "1" && o.live(unsafeServers).value == "true" && o.live(unsafeProxies).value == "true"
	return none(haproxySize) && none(proxySQLSize) && (none(serverSize) || replayed) && len(o.regrowth()) > 0
}

// keptValues are those for the memo. They follow a deploy, but not a restore.
func (o *Object) keptValues() map[Pointer]Value {
	if o.shrunk() {
		return o.memo.Kept
	}
	return o.liveKept()
}

func (o *Object) regrowth() (changes []change) {
	for _, path := range o.Rule.Kept {
		if was := o.memo.Kept[path]; was != o.live(path).value {
			changes = append(changes, change{path, was})
		}
	}
	return changes
}

// planRegrow gives a shrunk cluster its sizes back, and changes nothing else.
func (s *Step) planRegrow() {
	o := s.object
	s.Action, s.changes, s.record, s.Raises = Note, o.regrowth(), o.Record, o.Record.Raises
}
