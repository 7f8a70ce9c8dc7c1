---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: turndownoverrides.kubecost.com
spec:
  group: kubecost.com
  names:
    kind: TurndownOverride
    listKind: TurndownOverrideList
    plural: turndownoverrides
    shortNames:
    - tdo
    singular: turndownoverride
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.until
      name: Ends
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TurndownOverride holds its namespace's scheduled workloads awake
          or asleep for a while.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: OverrideSpec says what to hold, and for how long. For each
              workload, the newest that reaches it wins.
            properties:
              by:
                description: By is who asked, as the command or the page knows it.
                  Nothing verifies it.
                maxLength: 320
                type: string
              reason:
                description: Reason is shown in status, in the report and by explain.
                maxLength: 1024
                type: string
              schedule:
                description: |-
                  Schedule makes the override reach all of one schedule's targets. It
                  counts only in the controller's namespace. There, * is the brake: it wakes everything.
                maxLength: 320
                type: string
              state:
                description: State is Awake or Asleep.
                enum:
                - Awake
                - Asleep
                type: string
              until:
                description: Until is when the override ends, in RFC 3339. A policy's
                  maxOverride can end it sooner.
                format: date-time
                maxLength: 64
                type: string
              workloads:
                description: Workloads makes the override reach only some workloads.
                properties:
                  kinds:
                    description: Kinds lists Kind or Kind.group.
                    items:
                      maxLength: 320
                      type: string
                    maxItems: 100
                    type: array
                  names:
                    description: Names lists workloads' names or globs.
                    items:
                      maxLength: 320
                      type: string
                    maxItems: 200
                    type: array
                  selector:
                    description: Selector matches a workload's own labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
            required:
            - state
            - until
            type: object
          status:
            description: OverrideStatus says what has come of an override. Of other
              namespaces it has only counts.
            properties:
              conditions:
                description: Conditions are Ready and Stalled, as in kstatus. A valid
                  override is Ready in every phase.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              databases:
                description: Databases counts the databases that it moves.
                properties:
                  done:
                    description: Done counts those that are ready, or for an Asleep
                      override asleep.
                    format: int32
                    type: integer
                  total:
                    description: Total counts them all.
                    format: int32
                    type: integer
                type: object
              needs:
                description: Needs counts the workloads of other namespaces that they
                  need, at any depth.
                properties:
                  done:
                    description: Done counts those that are ready, or for an Asleep
                      override asleep.
                    format: int32
                    type: integer
                  total:
                    description: Total counts them all.
                    format: int32
                    type: integer
                type: object
              nodePools:
                description: NodePools counts the pools that it moves.
                properties:
                  done:
                    description: Done counts those that are ready, or for an Asleep
                      override asleep.
                    format: int32
                    type: integer
                  total:
                    description: Total counts them all.
                    format: int32
                    type: integer
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is Waking, Awake, FallingAsleep or Asleep, or else
                  Overruled, NoEffect, Refused or Ended.
                type: string
              problems:
                description: Problems lists the first 20 problems of its workloads,
                  pools and databases.
                items:
                  description: Problem is one thing that is not as the schedule asks.
                  properties:
                    message:
                      description: Message gives the details and, where there is one,
                        the cure.
                      type: string
                    object:
                      description: Object is Kind/namespace/name, or Kind/name.
                      type: string
                    reason:
                      description: Reason is the cause in one word.
                      type: string
                    root:
                      description: Root is, for NotReady, the cause that Kubernetes
                        gave, such as NoNodeFits.
                      type: string
                    warning:
                      description: 'Warning is true where nothing failed: the schedule
                        stays Ready.'
                      type: boolean
                  required:
                  - message
                  - object
                  - reason
                  type: object
                type: array
              until:
                description: Until is the true end, which a policy's maxOverride may
                  put before the one that was asked for.
                format: date-time
                type: string
              workloads:
                description: Workloads counts those that it reaches, and those of
                  its own namespace that they need.
                properties:
                  done:
                    description: Done counts those that are ready, or for an Asleep
                      override asleep.
                    format: int32
                    type: integer
                  total:
                    description: Total counts them all.
                    format: int32
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
