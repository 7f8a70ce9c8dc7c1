# The shape of Kubecost's CRD: the same names, and a closed schema with only its fields.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: turndownschedules.kubecost.com}
spec:
  group: kubecost.com
  scope: Cluster
  names: {kind: TurndownSchedule, plural: turndownschedules, singular: turndownschedule, shortNames: [td, tds]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                start: &time {type: string, format: date-time}
                end: *time
                repeat: {type: string, enum: [none, daily, weekly]}
            status:
              type: object
              properties:
                state: &text {type: string}
                current: *text
                scaleDownId: *text
                scaleUpID: *text
                lastUpdated: *time
                nextScaleDownTime: *time
                nextScaleUpTime: *time
                scaleDownMetadata: &map {type: object, additionalProperties: *text}
                scaleUpMetadata: *map
