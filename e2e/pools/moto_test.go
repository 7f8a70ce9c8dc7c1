//go:build services

package pools_test

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func init() { needs.Programs = append(needs.Programs, tools.Moto) }

// TestServicesMoto runs the Auto Scaling provider against an emulator that others wrote.
func TestServicesMoto(t *testing.T) {
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "node-pools")
	m := startMoto(t, env)
	m.create(t, "nodes-us-east-1a.dev", "dev", "ScheduledActions")
	m.create(t, "nodes-us-east-1b.dev", "dev")
	m.create(t, "shared.dev", "dev")
	m.create(t, "nodes-us-east-1a.prod", "prod")
	env.StartController(t, "--cloud=asg", "--cloud-cluster=arn:aws:eks:us-east-1:123456789012:cluster/dev", "--cloud-endpoint="+m.address)

	schedule := harness.Schedule("nights", harness.Open())
	schedule.Spec.NodePools = []v1alpha1.NodePool{{Name: "nodes-*"}, {Name: "shared.dev", Size: 1}}
	env.Create(t, schedule)
	m.await(t, schedule, v1alpha1.PhaseAsleep, map[string]string{
		"nodes-us-east-1a.dev":  "0 of 0 in 0-0 [AlarmNotification ScheduledActions]",
		"nodes-us-east-1b.dev":  "0 of 0 in 0-0 [AlarmNotification ScheduledActions]",
		"shared.dev":            "1 of 1 in 1-1 [AZRebalance AlarmNotification ScheduledActions]",
		"nodes-us-east-1a.prod": "3 of 3 in 2-5 []",
	})
	var nodes corev1.NodeList
	harness.Check(t, env.Client.List(t.Context(), &nodes))
	if len(nodes.Items) != 1 || nodes.Items[0].Spec.Unschedulable {
		t.Errorf("want just the node that was not drained, have %+v", nodes.Items)
	}

	closed := harness.Closed()
	env.Patch(t, schedule, fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", closed.Sleep, closed.Wake))
	m.await(t, schedule, v1alpha1.PhaseAwake, map[string]string{
		"nodes-us-east-1a.dev":  "3 of 3 in 2-5 [ScheduledActions]",
		"nodes-us-east-1b.dev":  "3 of 3 in 2-5 []",
		"shared.dev":            "3 of 3 in 2-5 []",
		"nodes-us-east-1a.prod": "3 of 3 in 2-5 []",
	})
}

type moto struct {
	env     *harness.Env
	api     *autoscaling.Client
	address string
}

func startMoto(t *testing.T, env *harness.Env) *moto {
	m := &moto{env: env, address: harness.FreeAddress(t)}
	host, port, err := net.SplitHostPort(m.address)
	harness.Check(t, err)
	server := exec.CommandContext(t.Context(), harness.Tool(t, tools.Moto), "--host", host, "--port", port)
	server.Env = []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}
	harness.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	m.api = autoscaling.New(autoscaling.Options{
		Region: "us-east-1", BaseEndpoint: aws.String("http://" + m.address), Credentials: credentials.NewStaticCredentialsProvider("none", "none", ""),
	})
	harness.Eventually(t, func() error {
		_, err := m.api.CreateLaunchConfiguration(t.Context(), &autoscaling.CreateLaunchConfigurationInput{
			LaunchConfigurationName: aws.String("nodes"), ImageId: aws.String("ami-12c6146b"), InstanceType: aws.String("t3.small"),
		})
		return err
	})
	return m
}

func (m *moto) create(t *testing.T, name, cluster string, suspended ...string) {
	_, err := m.api.CreateAutoScalingGroup(t.Context(), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, LaunchConfigurationName: aws.String("nodes"), AvailabilityZones: []string{"us-east-1a"},
		MinSize: aws.Int32(2), DesiredCapacity: aws.Int32(3), MaxSize: aws.Int32(5),
		Tags: []types.Tag{{Key: aws.String("kubernetes.io/cluster/" + cluster), Value: aws.String("owned"), PropagateAtLaunch: aws.Bool(true)}},
	})
	harness.Check(t, err)
	if len(suspended) > 0 {
		_, err = m.api.SuspendProcesses(t.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &name, ScalingProcesses: suspended})
		harness.Check(t, err)
	}
	m.look(t)
}

// look sums up each group. It also plays the kubelets: the cluster gets a Ready Node for each of its instances, and no other.
func (m *moto) look(t *testing.T) map[string]string {
	reply, err := m.api.DescribeAutoScalingGroups(t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{})
	harness.Check(t, err)
	groups, instances := map[string]string{}, []string{}
	for _, group := range reply.AutoScalingGroups {
		suspended := []string{}
		for _, process := range group.SuspendedProcesses {
			suspended = append(suspended, *process.ProcessName)
		}
		slices.Sort(suspended)
		groups[*group.AutoScalingGroupName] = fmt.Sprintf("%d of %d in %d-%d %v", len(group.Instances), *group.DesiredCapacity, *group.MinSize, *group.MaxSize, suspended)
		for _, instance := range group.Instances {
			if *group.Tags[0].Key == "kubernetes.io/cluster/dev" {
				instances = append(instances, *instance.InstanceId)
			}
		}
	}
	for _, id := range instances {
		harness.Check(t, client.IgnoreAlreadyExists(m.env.Client.Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: id},
			Spec:       corev1.NodeSpec{ProviderID: "aws:///us-east-1a/" + id},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})))
	}
	var nodes corev1.NodeList
	harness.Check(t, m.env.Client.List(t.Context(), &nodes))
	for _, node := range nodes.Items {
		if !slices.Contains(instances, node.Name) {
			m.env.Delete(t, &node)
		}
	}
	return groups
}

func (m *moto) await(t *testing.T, schedule *v1alpha1.TurndownSchedule, phase v1alpha1.Phase, want map[string]string) {
	t.Helper()
	m.env.Await(t, schedule, func() error {
		have, status := m.look(t), schedule.Status
		if fmt.Sprint(have) != fmt.Sprint(want) || status.Phase != phase || len(status.Problems) > 0 {
			return fmt.Errorf("want %s with\n%v, have %s with\n%v and %+v %+v", phase, want, status.Phase, have, status.NodePools, status.Problems)
		}
		return nil
	})
}
