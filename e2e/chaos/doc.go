// Package chaos plays seeded random stories against the built binary.
//
// A story mixes what owners do (pushes, overrides, deploys, hand scaling) with
// faults (kills, leader changes, a failing API server, Git and cloud). Every so
// often the faults end, and the cluster must reach what a simple model says.
// The model shares no code with the controller, and never reads a saved record.
//
// A seed fixes the story's steps, but not how they interleave with the controller's.
package chaos
