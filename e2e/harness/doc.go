// Package harness is the kit for end-to-end tests: a real control plane, the
// shipped manifests, the built binary and real Git.
//
//	func TestSleepsAndWakes(t *testing.T) {
//		env := harness.Start(t, cluster.Options{}) // or {Nodes: 2} for pods, {Audit: true} to count requests
//		env.Install(t)                             // manifests/base, plus any named components
//		web := harness.Deployment("dev", "web", 3)
//		env.Create(t, harness.Namespace("dev"), web)
//
//		repo := harness.NewRepo(t)
//		controller := env.StartController(t, "--git-url", repo.URL, "--git-interval", "1s")
//		repo.Push(t, harness.Files{"nights.yaml": harness.YAML(t, harness.Schedule("nights", harness.Open(), "dev"))})
//		env.AwaitReplicas(t, web, 0)
//
//		controller.Restart(t) // kill -9
//		repo.Push(t, harness.Files{"nights.yaml": harness.YAML(t, harness.Schedule("nights", harness.Closed(), "dev"))})
//		env.AwaitReplicas(t, web, 3)
//		env.Turndown(t, "status").Want(t, 0, "nights")
//	}
//
// Every helper fails the test that it is given, so subtests can share one Env.
// Whatever a helper starts ends with that test, and a failed test shows its log.
package harness
