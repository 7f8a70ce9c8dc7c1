apiVersion: kubecost.com/v1alpha1
kind: TurndownPolicy
metadata:
  name: default
spec:
  protect:
    namespaces: [prod-*]
  requireAwake:
    - timeZone: Europe/Berlin
      from: Mon-Fri 09:00
      until: Mon-Fri 17:00
      namespaces: [staging]
      reason: office hours
  maxOverride: 12h
  prices: {currency: EUR, cpuHour: "0.031", memoryGiBHour: "0.004"}
