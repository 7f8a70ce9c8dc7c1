apiVersion: kubecost.com/v1alpha1
kind: TurndownPolicy
metadata:
  name: fleet
spec:
  protect:
    namespaces: [monitoring, ingress-*]
    nodePools: [system]
  maxOverride: 12h
  prices:
    cpuHour: "0.031"
    memoryGiBHour: "0.004"
    nodeHour: {e2-standard-4: "0.134"}
