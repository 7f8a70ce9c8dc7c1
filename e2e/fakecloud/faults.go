package fakecloud

import "slices"

// Unlimited lifts a Quota or a Stock.
const Unlimited = -1

// Quota lets the pool have this many machines. GKE and AKS refuse a resize beyond it as a whole.
func (c *Cloud) Quota(name string, machines int32) {
	c.change(name, func(p *pool) { p.quota = machines })
}

// Stock is a shortage in which the pool gets this many machines and no more.
func (c *Cloud) Stock(name string, machines int32) {
	c.change(name, func(p *pool) { p.stock = machines })
}

// Stick makes a machine stay once it has been told to go, or lets it go. Auto
// Scaling retains it, and Cluster API cannot drain it. Karpenter takes no notice.
func (c *Cloud) Stick(name, node string, on bool) {
	c.change(name, func(p *pool) {
		p.stuck = slices.DeleteFunc(p.stuck, func(m string) bool { return m == node })
		if on {
			p.stuck = append(p.stuck, node)
		}
	})
}

// Repair starts or ends GKE's repair of one of the pool's nodes.
func (c *Cloud) Repair(name string, on bool) { c.change(name, func(p *pool) { p.repairing = on }) }

// DenyZoneResize takes away the right compute.instanceGroupManagers.update.
func (c *Cloud) DenyZoneResize() { c.locked(func() { c.zoneResizeDenied = true }) }

// Warm counts the instances in an Auto Scaling group's warm pool.
func (c *Cloud) Warm(name string) (instances int32) {
	c.change(name, func(p *pool) { instances = p.warm })
	return instances
}

func (p *pool) overQuota(size int32) bool { return p.quota != Unlimited && size > p.quota }

// canLaunch reports whether there is one more machine to be had.
func (p *pool) canLaunch() bool {
	next := int32(len(p.machines)) + 1
	return !p.stockOut && !p.overQuota(next) && (p.stock == Unlimited || next <= p.stock)
}

// retained lists the machines that were told to go and do not.
func (p *pool) retained() []string {
	return slices.DeleteFunc(slices.Clone(p.stuck), func(m string) bool { return !slices.Contains(p.terminating, m) })
}

// running lists the machines that have not been told to go.
func (p *pool) running() []string {
	return slices.DeleteFunc(slices.Clone(p.machines), func(m string) bool { return slices.Contains(p.terminating, m) })
}
