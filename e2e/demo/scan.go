package main

// scan runs before anything of turndown's is in the cluster.
func (d *demo) scan() {
	d.say("Nothing of turndown is installed yet. turndown scan only reads, and says what a schedule would save")
	show(d.env.Turndown(d.t, "scan", "--namespaces", name).Want(d.t, 0, "The nodes cost", "nights-and-weekends").Stdout)
}
