apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: nights
spec:
  timeZone: America/New_York
  holidays:
    regions: [US]
