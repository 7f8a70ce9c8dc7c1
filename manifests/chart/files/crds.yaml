# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: turndownlocalschedules.kubecost.com
spec:
  group: kubecost.com
  names:
    kind: TurndownLocalSchedule
    listKind: TurndownLocalScheduleList
    plural: turndownlocalschedules
    shortNames:
    - tdls
    singular: turndownlocalschedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.nextScaleDownTime
      name: Next Sleep
      type: string
    - jsonPath: .status.nextScaleUpTime
      name: Next Wake
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TurndownLocalSchedule is a team's own hours and needs. It reaches
          only its own namespace.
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
            description: |-
              LocalScheduleSpec gives hours if it has windows, holidays or onDemand. For what it selects, those stand
              in for the cluster schedules' own. Without them it only adds its keepAwake and needs.
            properties:
              disabled:
                description: Disabled makes the schedule ask for nothing, so the cluster's
                  hours apply.
                type: boolean
              dryRun:
                description: DryRun changes nothing, and shows what would sleep and
                  what that would save.
                type: boolean
              holidays:
                description: Holidays are local days on which the workloads sleep
                  all day.
                properties:
                  dates:
                    description: Dates adds days (2026-12-24) and ranges of days (2026-12-28..2026-12-31).
                    items:
                      type: string
                    type: array
                  except:
                    description: Except takes days and ranges of days out of regions
                      and dates.
                    items:
                      type: string
                    type: array
                  regions:
                    description: Regions adds the public holidays of countries or
                      their subdivisions, such as DE-BE.
                    items:
                      type: string
                    type: array
                type: object
              keepAwake:
                description: KeepAwake holds the workloads awake, whichever schedule
                  wants them asleep.
                items:
                  description: KeepAwake is a window in which the targets stay awake.
                  properties:
                    from:
                      description: From is the moment at which it starts.
                      type: string
                    reason:
                      description: Reason is shown in status and by explain.
                      type: string
                    until:
                      description: Until is the moment at which it ends.
                      type: string
                  required:
                  - from
                  - until
                  type: object
                maxItems: 100
                type: array
              needs:
                description: Needs are awake while any of the schedule's workloads
                  is wanted awake.
                items:
                  description: Need names workloads that wake before those which need
                    them, and sleep after them.
                  properties:
                    namespace:
                      description: Namespace is the name of one namespace.
                      type: string
                    selector:
                      description: 'Selector matches a workload''s own labels. Default:
                        every workload there.'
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
                    timeout:
                      description: 'Timeout is how long a wake waits for them to be
                        ready. Default: 5m.'
                      type: string
                  required:
                  - namespace
                  type: object
                maxItems: 50
                type: array
              onDemand:
                description: |-
                  OnDemand lets use keep a namespace awake, and wake it, while the windows and holidays
                  ask for sleep. With neither of those, the workloads sleep whenever they are idle.
                properties:
                  activity:
                    description: Activity asks Prometheus whether a namespace that
                      is awake is in use.
                    properties:
                      preset:
                        description: Preset names the proxy whose request counter
                          is asked for. With none, nothing watches a namespace that
                          is awake.
                        enum:
                        - ingress-nginx
                        - traefik
                        - istio
                        - envoy-gateway
                        - linkerd
                        - none
                        type: string
                      query:
                        description: |-
                          Query is PromQL whose value is above zero for a namespace in use. It may hold $namespace
                          and $window. Only a cluster schedule can have one.
                        type: string
                    type: object
                  confirm:
                    description: Confirm lets no request wake the namespace but a
                      click on the waiting page.
                    type: boolean
                  idleAfter:
                    description: 'IdleAfter is how long use keeps a namespace awake.
                      In a local schedule it is 5m at least. Default: 30m.'
                    type: string
                  ignore:
                    description: Ignore adds to the built-in list of requests that
                      get an answer and wake nothing.
                    properties:
                      paths:
                        description: Paths match the whole path, without the query.
                        items:
                          type: string
                        maxItems: 50
                        type: array
                      silentConnections:
                        description: |-
                          SilentConnections matches connections that have sent nothing, such as those of Azure's TCP probe.
                          A client that waits for the server to speak first, as MySQL's does, then wakes nothing.
                        type: boolean
                      userAgents:
                        description: UserAgents match the whole User-Agent header,
                          in any case.
                        items:
                          type: string
                        maxItems: 50
                        type: array
                    type: object
                  wakeOn:
                    description: 'WakeOn lists what wakes a sleeping namespace. Default:
                      Request and Deploy.'
                    items:
                      description: WakeOn is a kind of use that wakes a namespace.
                      enum:
                      - Request
                      - Deploy
                      type: string
                    type: array
                type: object
              timeZone:
                description: 'TimeZone is an IANA name, such as Asia/Kolkata. Default:
                  UTC.'
                maxLength: 320
                type: string
              wakeAhead:
                description: WakeAhead starts each wake this much early, such as 10m,
                  and 6h at most. With auto, it is learnt from the recent wakes.
                maxLength: 64
                type: string
              wakeOrder:
                description: |-
                  WakeOrder lists steps that are each ready before the next starts. The
                  other workloads follow, CronJobs last.
                items:
                  description: |-
                    WakeStep takes the selected workloads for which every given condition holds
                    and that no earlier step took.
                  properties:
                    kinds:
                      description: Kinds lists Kind or Kind.group.
                      items:
                        type: string
                      type: array
                    namespaces:
                      description: Namespaces lists names or globs.
                      items:
                        type: string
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
                    timeout:
                      description: 'Timeout is how long later steps wait for this
                        one. Default: 5m.'
                      type: string
                  type: object
                maxItems: 50
                type: array
              windows:
                description: Windows put the workloads to sleep while any of them
                  is open.
                items:
                  description: |-
                    Window opens at each sleep moment and closes at the first wake moment after
                    it. A moment is HH:MM, DAYS HH:MM, YYYY-MM-DD HH:MM, an RFC 3339 time or
                    five-field cron.
                  properties:
                    sleep:
                      description: Sleep is the moment at which the window opens,
                        such as Mon-Fri 20:00.
                      type: string
                    wake:
                      description: Wake is the moment at which it closes, or never.
                      type: string
                  required:
                  - sleep
                  - wake
                  type: object
                maxItems: 100
                type: array
              workloads:
                description: 'Workloads narrows the schedule. Default: the default
                  kinds in its namespace.'
                properties:
                  exclude:
                    description: Exclude leaves out the workloads that match any entry.
                    items:
                      description: Exclusion matches the workloads for which every
                        given condition holds.
                      properties:
                        kind:
                          description: Kind is Kind or Kind.group, or a glob.
                          type: string
                        name:
                          description: Name is a name or a glob.
                          type: string
                        namespace:
                          description: Namespace is a name or a glob.
                          type: string
                        namespaceSelector:
                          description: NamespaceSelector matches the labels of a workload's
                            Namespace.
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
                    maxItems: 100
                    type: array
                  gracePeriod:
                    description: 'GracePeriod is how long what is created or raised
                      in mid-sleep may run. Default: 15m.'
                    maxLength: 64
                    type: string
                  kinds:
                    description: 'Kinds lists Kind or Kind.group. Default: Deployment,
                      StatefulSet, Rollout and CronJob.'
                    items:
                      maxLength: 320
                      type: string
                    maxItems: 40
                    type: array
                  missedJobs:
                    description: 'MissedJobs says what becomes of a CronJob''s run
                      that fell in the sleep. Default: Run.'
                    enum:
                    - Run
                    - Skip
                    type: string
                  names:
                    description: Names lists workloads' names or globs.
                    items:
                      maxLength: 320
                      type: string
                    maxItems: 200
                    type: array
                  replicas:
                    description: 'Replicas is the size while asleep. It never raises
                      a workload. Default: 0.'
                    format: int32
                    minimum: 0
                    type: integer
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: ScheduleStatus keeps Kubecost's fields and adds turndown's.
            properties:
              conditions:
                description: Conditions are Ready, Reconciling and Stalled, as in
                  kstatus. Being asleep is Ready.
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
              current:
                description: 'Current is the next action: scaledown while awake, scaleup
                  while asleep.'
                type: string
              databases:
                description: Databases lists the selected databases that carry this
                  cluster's tag.
                items:
                  description: DatabaseStatus describes one database.
                  properties:
                    backupWindow:
                      description: BackupWindow is when it is up each week for its
                        backup, whatever its schedules say, such as Wed 03:00-03:30
                        UTC.
                      type: string
                    lastStartDuration:
                      description: LastStartDuration is how long its last start took.
                      type: string
                    lastStopDuration:
                      description: LastStopDuration is how long its last stop took.
                      type: string
                    location:
                      description: Location is its region, its project, or its SUBSCRIPTION/RESOURCE_GROUP.
                      type: string
                    message:
                      description: Message says what the database waits for, or why
                        it is left as it is.
                      type: string
                    name:
                      description: Name is the database's name.
                      type: string
                    phase:
                      description: Phase is Awake, FallingAsleep, Asleep or Waking.
                      type: string
                    provider:
                      description: Provider is the API that manages it.
                      enum:
                      - rds
                      - cloudsql
                      - azure-postgres
                      - azure-mysql
                      type: string
                  required:
                  - location
                  - name
                  - phase
                  - provider
                  type: object
                type: array
              dryRun:
                description: DryRun is true if the phase and the counts are those
                  that the schedule would have.
                type: boolean
              hooks:
                description: Hooks records each hook's latest call.
                items:
                  description: HookStatus records a hook's latest call.
                  properties:
                    attempts:
                      description: Attempts counts the tries so far.
                      format: int32
                      type: integer
                    captured:
                      additionalProperties:
                        type: string
                      description: Captured holds the values taken from the reply.
                      type: object
                    done:
                      description: Done is true once the call has succeeded or been
                        given up.
                      type: boolean
                    error:
                      description: Error is why the last try failed. The schedule
                        lists it among its problems.
                      type: string
                    for:
                      description: For is the time of the sleep or wake that the call
                        was for.
                      format: date-time
                      type: string
                    name:
                      description: Name is the hook's.
                      type: string
                    retryAt:
                      description: RetryAt is the earliest time of the next try.
                      format: date-time
                      type: string
                  required:
                  - for
                  - name
                  type: object
                type: array
              lastUpdated:
                description: LastUpdated is when this status last changed.
                format: date-time
                type: string
              lastWakeDuration:
                description: LastWakeDuration is how long the last wake took until
                  all was ready.
                type: string
              nextScaleDownTime:
                description: NextScaleDownTime is when the next sleep starts.
                format: date-time
                type: string
              nextScaleUpTime:
                description: NextScaleUpTime is when the next wake starts.
                format: date-time
                type: string
              nights:
                description: Nights lists the last seven sleeps, oldest first, each
                  with its problems and the timing of its wake.
                items:
                  description: Night is one sleep of a schedule, with the wake that
                    ended it.
                  properties:
                    from:
                      description: From is when the schedule asked for sleep, whether
                        or not anything then slept.
                      format: date-time
                      type: string
                    problemCount:
                      description: ProblemCount is how many there were at least.
                      format: int32
                      type: integer
                    problems:
                      description: Problems lists five of those that the sleep and
                        the wake had, failures before warnings.
                      items:
                        description: Problem is one thing that is not as the schedule
                          asks.
                        properties:
                          message:
                            description: Message gives the details and, where there
                              is one, the cure.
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
                            description: 'Warning is true where nothing failed: the
                              schedule stays Ready.'
                            type: boolean
                        required:
                        - message
                        - object
                        - reason
                        type: object
                      type: array
                    until:
                      description: Until is when its wake began. It is absent while
                        the night lasts.
                      format: date-time
                      type: string
                    wake:
                      description: Wake is the timing of that wake, without its steps,
                        if the schedule's own hours began it.
                      properties:
                        due:
                          description: Due is the wake time, by which all should be
                            ready.
                          format: date-time
                          type: string
                        givenUp:
                          description: GivenUp is true if something was still not
                            ready when the timing stopped. Nothing is learnt from
                            such a wake.
                          type: boolean
                        late:
                          description: Late is how long after the wake time that was.
                            It is absent for a wake that was on time.
                          type: string
                        started:
                          description: Started is when the controller began.
                          format: date-time
                          type: string
                        steps:
                          description: Steps lists those that the wake had to wait
                            for, in their order.
                          items:
                            description: WakeStepTime is when one step of a wake was
                              over.
                            properties:
                              name:
                                description: Name is nodePools, databases, needs,
                                  wakeOrder[N], workloads or cronJobs.
                                type: string
                              readyAfter:
                                description: ReadyAfter counts from the start of the
                                  wake. It is absent until the step is over.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        took:
                          description: Took is how long it was until all was ready.
                            It is absent while the wake is under way.
                          type: string
                      required:
                      - due
                      - started
                      type: object
                  required:
                  - from
                  type: object
                type: array
              nodePools:
                description: NodePools lists the selected node pools.
                items:
                  description: NodePoolStatus describes one node pool.
                  properties:
                    message:
                      description: Message says what the pool waits for, or why it
                        stays up.
                      type: string
                    name:
                      description: Name is the pool's name.
                      type: string
                    nodeLabels:
                      additionalProperties:
                        type: string
                      description: |-
                        NodeLabels are those that all its nodes have and that some workload selects on. They and NodeTaints
                        are given while there are other schedules, and show which of those schedules' workloads could run on it.
                      type: object
                    nodeTaints:
                      description: NodeTaints are those that all its nodes have.
                      items:
                        description: |-
                          The node this Taint is attached to has the "effect" on
                          any pod that does not tolerate the Taint.
                        properties:
                          effect:
                            description: |-
                              Required. The effect of the taint on pods
                              that do not tolerate the taint.
                              Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                            type: string
                          key:
                            description: Required. The taint key to be applied to
                              a node.
                            type: string
                          timeAdded:
                            description: TimeAdded represents the time at which the
                              taint was added.
                            format: date-time
                            type: string
                          value:
                            description: The taint value corresponding to the taint
                              key.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      type: array
                    phase:
                      description: Phase is Awake, FallingAsleep, Asleep or Waking.
                      type: string
                    provider:
                      description: Provider is the API that manages it.
                      enum:
                      - gke
                      - eks
                      - asg
                      - aks
                      - karpenter
                      - capi
                      type: string
                    savedSize:
                      description: SavedSize is the number of nodes that a wake restores.
                      format: int32
                      type: integer
                  required:
                  - name
                  - phase
                  - provider
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is Awake, FallingAsleep, Asleep or Waking.
                type: string
              problemCount:
                description: ProblemCount counts all problems.
                format: int32
                type: integer
              problems:
                description: Problems lists the first 20 problems, failures before
                  warnings.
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
              scaleDownId:
                description: ScaleDownID identifies the next sleep.
                type: string
              scaleDownMetadata:
                additionalProperties:
                  type: string
                description: ScaleDownMetadata has the next sleep's type and repeat.
                type: object
              scaleUpID:
                description: ScaleUpID identifies the next wake.
                type: string
              scaleUpMetadata:
                additionalProperties:
                  type: string
                description: ScaleUpMetadata has the next wake's type and repeat.
                type: object
              state:
                description: State is ScheduleSuccess, ScheduleFailed or ScheduleCompleted.
                type: string
              transitions:
                description: Transitions lists the last 50 changes of phase or of
                  what is asleep, oldest first.
                items:
                  description: Transition is a change of phase, or of what is asleep.
                  properties:
                    asleep:
                      description: |-
                        Asleep is what the schedule keeps asleep from then until the next
                        transition. What two schedules cover counts for one of them.
                      properties:
                        databases:
                          additionalProperties:
                            format: int32
                            type: integer
                          description: Databases counts the stopped database instances
                            by class.
                          type: object
                        memoryBytes:
                          description: MemoryBytes is the memory requests of the pods
                            that were removed.
                          format: int64
                          type: integer
                        milliCPU:
                          description: MilliCPU is the CPU requests of the pods that
                            were removed.
                          format: int64
                          type: integer
                        nodes:
                          additionalProperties:
                            format: int32
                            type: integer
                          description: Nodes counts the removed nodes by instance
                            type.
                          type: object
                        workloads:
                          description: Workloads counts the workloads that were changed.
                          format: int32
                          type: integer
                      type: object
                    dryRun:
                      description: DryRun is true if none of this happened.
                      type: boolean
                    keptAwake:
                      description: KeptAwake is true while local hours, a need or
                        use keep some of the schedule's workloads awake in its sleep.
                      type: boolean
                    phase:
                      description: Phase is the phase from then on.
                      type: string
                    reason:
                      description: Reason is what decided the schedule's state.
                      type: string
                    time:
                      description: Time is when the change was seen.
                      format: date-time
                      type: string
                  required:
                  - phase
                  - time
                  type: object
                type: array
              wakeAhead:
                description: 'WakeAhead is what wakeAhead: auto has learnt: how early
                  the next wake starts.'
                type: string
              wakeStartedAt:
                description: WakeStartedAt is set while a wake is under way. The timeouts
                  of wakeOrder count from it.
                format: date-time
                type: string
              wakes:
                description: |-
                  Wakes lists the last wakes that the schedule's own hours began, oldest first: 20 with
                  wakeAhead: auto and otherwise one, and then the one that is under way.
                items:
                  description: Wake is the timing of a wake that the schedule's own
                    hours began.
                  properties:
                    due:
                      description: Due is the wake time, by which all should be ready.
                      format: date-time
                      type: string
                    givenUp:
                      description: GivenUp is true if something was still not ready
                        when the timing stopped. Nothing is learnt from such a wake.
                      type: boolean
                    late:
                      description: Late is how long after the wake time that was.
                        It is absent for a wake that was on time.
                      type: string
                    started:
                      description: Started is when the controller began.
                      format: date-time
                      type: string
                    steps:
                      description: Steps lists those that the wake had to wait for,
                        in their order.
                      items:
                        description: WakeStepTime is when one step of a wake was over.
                        properties:
                          name:
                            description: Name is nodePools, databases, needs, wakeOrder[N],
                              workloads or cronJobs.
                            type: string
                          readyAfter:
                            description: ReadyAfter counts from the start of the wake.
                              It is absent until the step is over.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    took:
                      description: Took is how long it was until all was ready. It
                        is absent while the wake is under way.
                      type: string
                  required:
                  - due
                  - started
                  type: object
                type: array
              workloads:
                description: Workloads counts the selected workloads.
                properties:
                  asleep:
                    description: Asleep counts the selected ones that are at their
                      sleeping size.
                    format: int32
                    type: integer
                  pending:
                    description: Pending counts the workloads, pools and databases
                      that are yet to sleep, to wake or to become ready.
                    format: int32
                    type: integer
                  protected:
                    description: Protected counts those that match but never sleep.
                    format: int32
                    type: integer
                  selected:
                    description: Selected counts those that the schedule selects,
                      protected ones aside.
                    format: int32
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: turndownpolicies.kubecost.com
spec:
  group: kubecost.com
  names:
    kind: TurndownPolicy
    listKind: TurndownPolicyList
    plural: turndownpolicies
    shortNames:
    - tdp
    singular: turndownpolicy
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TurndownPolicy holds the platform team's limits. Over several policies,
          lists add up and the strictest limit holds.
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
            description: PolicySpec clips schedules. It never makes one invalid.
            properties:
              fluxHold:
                description: 'FluxHold, when false, stops turndown from pausing Flux
                  for sleeping workloads. Default: true.'
                type: boolean
              hookHosts:
                description: HookHosts lists the only hosts that hooks may call.
                items:
                  type: string
                type: array
              kinds:
                description: Kinds adds rules for kinds that have none.
                items:
                  description: KindRule says how a namespaced kind is put to sleep.
                  properties:
                    group:
                      description: Group is the kind's API group.
                      type: string
                    kind:
                      description: Kind is the kind's name.
                      type: string
                    set:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: Set maps JSON pointers to their values while asleep.
                      type: object
                  required:
                  - group
                  - kind
                  - set
                  type: object
                type: array
              localSchedules:
                description: LocalSchedules says where teams may set their own hours,
                  and what they may need.
                properties:
                  mayNeed:
                    description: 'MayNeed lists the names or globs of the other namespaces
                      that they may need. Default: any.'
                    items:
                      type: string
                    type: array
                  namespaces:
                    description: 'Namespaces lists the names or globs of those in
                      which they count. Default: those that a cluster schedule selects.'
                    items:
                      type: string
                    type: array
                type: object
              maxOverride:
                description: MaxOverride ends each override this long after its creation,
                  such as 12h.
                type: string
              prices:
                description: Prices turn savings into money.
                properties:
                  cpuHour:
                    description: CPUHour is the price of one requested core for an
                      hour.
                    type: string
                  currency:
                    description: 'Currency is shown beside amounts. Default: USD.'
                    type: string
                  databaseHour:
                    additionalProperties:
                      type: string
                    description: DatabaseHour maps classes, such as db.t4g.medium,
                      to the price of one database instance for an hour.
                    type: object
                  memoryGiBHour:
                    description: MemoryGiBHour is the price of one requested GiB for
                      an hour.
                    type: string
                  nodeHour:
                    additionalProperties:
                      type: string
                    description: NodeHour maps instance types to the price of one
                      node for an hour.
                    type: object
                type: object
              prometheusURL:
                description: PrometheusURL is the server that onDemand.activity asks,
                  such as http://prometheus.monitoring:9090.
                type: string
              protect:
                description: Protect names what never sleeps.
                properties:
                  databases:
                    description: Databases lists names or globs.
                    items:
                      type: string
                    type: array
                  namespaces:
                    description: Namespaces lists names or globs.
                    items:
                      type: string
                    type: array
                  nodePools:
                    description: NodePools lists names or globs.
                    items:
                      type: string
                    type: array
                type: object
              requireAwake:
                description: RequireAwake lists times at which namespaces are awake,
                  whatever schedules and overrides say.
                items:
                  description: RequireAwake is a window in which namespaces are awake,
                    on holidays too.
                  properties:
                    from:
                      description: From is the moment at which it starts.
                      type: string
                    namespaces:
                      description: 'Namespaces lists names or globs. Default: all
                        namespaces, node pools and databases.'
                      items:
                        type: string
                      type: array
                    reason:
                      description: Reason is shown in status and by explain.
                      type: string
                    timeZone:
                      description: 'TimeZone is an IANA name. Default: UTC.'
                      type: string
                    until:
                      description: Until is the moment at which it ends.
                      type: string
                  required:
                  - from
                  - until
                  type: object
                maxItems: 100
                type: array
              teamLabel:
                description: TeamLabel is the Namespace label that names a namespace's
                  team.
                type: string
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: turndownschedules.kubecost.com
spec:
  group: kubecost.com
  names:
    kind: TurndownSchedule
    listKind: TurndownScheduleList
    plural: turndownschedules
    shortNames:
    - td
    - tds
    singular: turndownschedule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.nextScaleDownTime
      name: Next Turndown
      type: string
    - jsonPath: .status.nextScaleUpTime
      name: Next Turn Up
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TurndownSchedule says when a set of workloads, node pools and
          databases sleeps.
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
            description: |-
              ScheduleSpec has either windows and their targets, or Kubecost's start, end
              and repeat, which make one window for the whole cluster.
            properties:
              databases:
                description: Databases selects the managed databases that are stopped.
                items:
                  description: Database selects managed databases. Each must also
                    carry the tag or label turndown, with this cluster's name.
                  properties:
                    backups:
                      description: Backups is Weekly, the default, to have each database
                        up for its backup window once a week, or Skip.
                      enum:
                      - Weekly
                      - Skip
                      type: string
                    location:
                      description: Location is an AWS region, a Google Cloud project,
                        or Azure's SUBSCRIPTION[/RESOURCE_GROUP].
                      type: string
                    name:
                      description: Name is a database's name or a glob.
                      type: string
                    provider:
                      description: Provider is the API that manages them.
                      enum:
                      - rds
                      - cloudsql
                      - azure-postgres
                      - azure-mysql
                      type: string
                  required:
                  - location
                  - name
                  - provider
                  type: object
                maxItems: 100
                type: array
              disabled:
                description: Disabled makes the schedule ask for nothing, so its targets
                  wake.
                type: boolean
              dryRun:
                description: DryRun changes nothing and calls no hook. It shows what
                  would sleep and what that would save.
                type: boolean
              end:
                description: End is when the whole cluster first wakes, in RFC 3339.
                format: date-time
                type: string
              holidays:
                description: Holidays are local days on which the targets sleep all
                  day.
                properties:
                  dates:
                    description: Dates adds days (2026-12-24) and ranges of days (2026-12-28..2026-12-31).
                    items:
                      type: string
                    type: array
                  except:
                    description: Except takes days and ranges of days out of regions
                      and dates.
                    items:
                      type: string
                    type: array
                  regions:
                    description: Regions adds the public holidays of countries or
                      their subdivisions, such as DE-BE.
                    items:
                      type: string
                    type: array
                type: object
              hooks:
                description: Hooks are HTTP calls made at sleep and at wake.
                items:
                  description: Hook is an HTTP call about a sleep or a wake.
                  properties:
                    after:
                      description: 'After is how long a wake may take before a WakeLate
                        hook is called. Default: 10m.'
                      type: string
                    at:
                      description: At says when the call is made.
                      enum:
                      - Sleep
                      - Wake
                      - BeforeSleep
                      - Ready
                      - WakeLate
                      type: string
                    authSecret:
                      description: |-
                        AuthSecret names a Secret in the controller's namespace with the
                        credentials and the hosts that they may be sent to.
                      type: string
                    before:
                      description: 'Before is how long ahead of a sleep a BeforeSleep
                        hook is called. Default: 15m.'
                      type: string
                    body:
                      description: Body may have placeholders. It is JSON unless a
                        Content-Type header says otherwise.
                      type: string
                    capture:
                      additionalProperties:
                        type: string
                      description: Capture maps names to JSONPath expressions over
                        the reply. Later hooks can use the values.
                      type: object
                    format:
                      description: Format, in place of body, sends a ready-made message.
                      enum:
                      - slack
                      - teams
                      type: string
                    headers:
                      additionalProperties:
                        type: string
                      description: Headers are sent with the call. Their values may
                        have placeholders.
                      type: object
                    method:
                      description: 'Method is the HTTP method. Default: POST.'
                      type: string
                    name:
                      description: Name is unique within the schedule.
                      type: string
                    url:
                      description: URL may have placeholders after its host, which
                        must be in a policy's hookHosts.
                      type: string
                    urlSecret:
                      description: |-
                        URLSecret, in place of url, names a Secret in the controller's namespace. The URL
                        is under the key that is the name of the namespace's team, or else under url.
                      type: string
                  required:
                  - at
                  - name
                  type: object
                maxItems: 20
                type: array
              keepAwake:
                description: KeepAwake holds the targets awake, whichever schedule
                  wants them asleep.
                items:
                  description: KeepAwake is a window in which the targets stay awake.
                  properties:
                    from:
                      description: From is the moment at which it starts.
                      type: string
                    reason:
                      description: Reason is shown in status and by explain.
                      type: string
                    until:
                      description: Until is the moment at which it ends.
                      type: string
                  required:
                  - from
                  - until
                  type: object
                maxItems: 100
                type: array
              needs:
                description: Needs are awake while any of the schedule's workloads
                  is wanted awake.
                items:
                  description: Need names workloads that wake before those which need
                    them, and sleep after them.
                  properties:
                    namespace:
                      description: Namespace is the name of one namespace.
                      type: string
                    selector:
                      description: 'Selector matches a workload''s own labels. Default:
                        every workload there.'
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
                    timeout:
                      description: 'Timeout is how long a wake waits for them to be
                        ready. Default: 5m.'
                      type: string
                  required:
                  - namespace
                  type: object
                maxItems: 50
                type: array
              nodePools:
                description: NodePools selects the node pools that sleep.
                items:
                  description: NodePool selects node pools of this cluster.
                  properties:
                    force:
                      description: |-
                        Force drains the pool even if that ends a Job, leaves a protected pod with no node, or destroys
                        a local volume or a pod with no owner. What a wake needs, and PodDisruptionBudgets, still keep it up.
                      type: boolean
                    name:
                      description: Name is a pool's name or a glob.
                      type: string
                    provider:
                      description: Provider narrows the name to one provider's pools.
                      enum:
                      - gke
                      - eks
                      - asg
                      - aks
                      - karpenter
                      - capi
                      type: string
                    size:
                      description: 'Size is the pool''s nodes in all while asleep.
                        It never raises a pool. Default: 0.'
                      format: int32
                      minimum: 0
                      type: integer
                  required:
                  - name
                  type: object
                type: array
              onDemand:
                description: |-
                  OnDemand lets use keep a namespace awake, and wake it, while the windows and holidays
                  ask for sleep. With neither of those, the workloads sleep whenever they are idle.
                properties:
                  activity:
                    description: Activity asks Prometheus whether a namespace that
                      is awake is in use.
                    properties:
                      preset:
                        description: Preset names the proxy whose request counter
                          is asked for. With none, nothing watches a namespace that
                          is awake.
                        enum:
                        - ingress-nginx
                        - traefik
                        - istio
                        - envoy-gateway
                        - linkerd
                        - none
                        type: string
                      query:
                        description: |-
                          Query is PromQL whose value is above zero for a namespace in use. It may hold $namespace
                          and $window. Only a cluster schedule can have one.
                        type: string
                    type: object
                  confirm:
                    description: Confirm lets no request wake the namespace but a
                      click on the waiting page.
                    type: boolean
                  idleAfter:
                    description: 'IdleAfter is how long use keeps a namespace awake.
                      In a local schedule it is 5m at least. Default: 30m.'
                    type: string
                  ignore:
                    description: Ignore adds to the built-in list of requests that
                      get an answer and wake nothing.
                    properties:
                      paths:
                        description: Paths match the whole path, without the query.
                        items:
                          type: string
                        maxItems: 50
                        type: array
                      silentConnections:
                        description: |-
                          SilentConnections matches connections that have sent nothing, such as those of Azure's TCP probe.
                          A client that waits for the server to speak first, as MySQL's does, then wakes nothing.
                        type: boolean
                      userAgents:
                        description: UserAgents match the whole User-Agent header,
                          in any case.
                        items:
                          type: string
                        maxItems: 50
                        type: array
                    type: object
                  wakeOn:
                    description: 'WakeOn lists what wakes a sleeping namespace. Default:
                      Request and Deploy.'
                    items:
                      description: WakeOn is a kind of use that wakes a namespace.
                      enum:
                      - Request
                      - Deploy
                      type: string
                    type: array
                type: object
              repeat:
                description: 'Repeat repeats start and end at the same wall-clock
                  times. Default: none.'
                enum:
                - none
                - daily
                - weekly
                - ""
                type: string
              start:
                description: |-
                  Start is when the whole cluster first sleeps, in RFC 3339. A past start
                  is the anchor of the repeats.
                format: date-time
                type: string
              timeZone:
                description: 'TimeZone is an IANA name, such as Europe/Berlin. Default:
                  UTC.'
                type: string
              wakeAhead:
                description: WakeAhead starts each wake this much early, such as 10m.
                  With auto, it is learnt from the recent wakes.
                type: string
              wakeOrder:
                description: |-
                  WakeOrder lists steps that are each ready before the next starts. The
                  other workloads follow, CronJobs last.
                items:
                  description: |-
                    WakeStep takes the selected workloads for which every given condition holds
                    and that no earlier step took.
                  properties:
                    kinds:
                      description: Kinds lists Kind or Kind.group.
                      items:
                        type: string
                      type: array
                    namespaces:
                      description: Namespaces lists names or globs.
                      items:
                        type: string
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
                    timeout:
                      description: 'Timeout is how long later steps wait for this
                        one. Default: 5m.'
                      type: string
                  type: object
                type: array
              windows:
                description: Windows put the targets to sleep while any of them is
                  open.
                items:
                  description: |-
                    Window opens at each sleep moment and closes at the first wake moment after
                    it. A moment is HH:MM, DAYS HH:MM, YYYY-MM-DD HH:MM, an RFC 3339 time or
                    five-field cron.
                  properties:
                    sleep:
                      description: Sleep is the moment at which the window opens,
                        such as Mon-Fri 20:00.
                      type: string
                    wake:
                      description: Wake is the moment at which it closes, or never.
                      type: string
                  required:
                  - sleep
                  - wake
                  type: object
                maxItems: 100
                type: array
              workloads:
                description: Workloads selects the workloads that sleep.
                properties:
                  exclude:
                    description: Exclude leaves out the workloads that match any entry.
                    items:
                      description: Exclusion matches the workloads for which every
                        given condition holds.
                      properties:
                        kind:
                          description: Kind is Kind or Kind.group, or a glob.
                          type: string
                        name:
                          description: Name is a name or a glob.
                          type: string
                        namespace:
                          description: Namespace is a name or a glob.
                          type: string
                        namespaceSelector:
                          description: NamespaceSelector matches the labels of a workload's
                            Namespace.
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
                    type: array
                  gracePeriod:
                    description: 'GracePeriod is how long what is created or raised
                      in mid-sleep may run. Default: 15m.'
                    type: string
                  kinds:
                    description: 'Kinds lists Kind or Kind.group. Default: Deployment,
                      StatefulSet, Rollout and CronJob.'
                    items:
                      type: string
                    type: array
                  missedJobs:
                    description: 'MissedJobs says what becomes of a CronJob''s run
                      that fell in the sleep. Default: Run.'
                    enum:
                    - Run
                    - Skip
                    type: string
                  names:
                    description: Names lists workloads' names or globs.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: NamespaceSelector matches the labels of a workload's
                      Namespace.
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
                  namespaces:
                    description: Namespaces lists names or globs. This or namespaceSelector
                      must be non-empty.
                    items:
                      type: string
                    type: array
                  replicas:
                    description: 'Replicas is the size while asleep. It never raises
                      a workload. Default: 0.'
                    format: int32
                    minimum: 0
                    type: integer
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: ScheduleStatus keeps Kubecost's fields and adds turndown's.
            properties:
              conditions:
                description: Conditions are Ready, Reconciling and Stalled, as in
                  kstatus. Being asleep is Ready.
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
              current:
                description: 'Current is the next action: scaledown while awake, scaleup
                  while asleep.'
                type: string
              databases:
                description: Databases lists the selected databases that carry this
                  cluster's tag.
                items:
                  description: DatabaseStatus describes one database.
                  properties:
                    backupWindow:
                      description: BackupWindow is when it is up each week for its
                        backup, whatever its schedules say, such as Wed 03:00-03:30
                        UTC.
                      type: string
                    lastStartDuration:
                      description: LastStartDuration is how long its last start took.
                      type: string
                    lastStopDuration:
                      description: LastStopDuration is how long its last stop took.
                      type: string
                    location:
                      description: Location is its region, its project, or its SUBSCRIPTION/RESOURCE_GROUP.
                      type: string
                    message:
                      description: Message says what the database waits for, or why
                        it is left as it is.
                      type: string
                    name:
                      description: Name is the database's name.
                      type: string
                    phase:
                      description: Phase is Awake, FallingAsleep, Asleep or Waking.
                      type: string
                    provider:
                      description: Provider is the API that manages it.
                      enum:
                      - rds
                      - cloudsql
                      - azure-postgres
                      - azure-mysql
                      type: string
                  required:
                  - location
                  - name
                  - phase
                  - provider
                  type: object
                type: array
              dryRun:
                description: DryRun is true if the phase and the counts are those
                  that the schedule would have.
                type: boolean
              hooks:
                description: Hooks records each hook's latest call.
                items:
                  description: HookStatus records a hook's latest call.
                  properties:
                    attempts:
                      description: Attempts counts the tries so far.
                      format: int32
                      type: integer
                    captured:
                      additionalProperties:
                        type: string
                      description: Captured holds the values taken from the reply.
                      type: object
                    done:
                      description: Done is true once the call has succeeded or been
                        given up.
                      type: boolean
                    error:
                      description: Error is why the last try failed. The schedule
                        lists it among its problems.
                      type: string
                    for:
                      description: For is the time of the sleep or wake that the call
                        was for.
                      format: date-time
                      type: string
                    name:
                      description: Name is the hook's.
                      type: string
                    retryAt:
                      description: RetryAt is the earliest time of the next try.
                      format: date-time
                      type: string
                  required:
                  - for
                  - name
                  type: object
                type: array
              lastUpdated:
                description: LastUpdated is when this status last changed.
                format: date-time
                type: string
              lastWakeDuration:
                description: LastWakeDuration is how long the last wake took until
                  all was ready.
                type: string
              nextScaleDownTime:
                description: NextScaleDownTime is when the next sleep starts.
                format: date-time
                type: string
              nextScaleUpTime:
                description: NextScaleUpTime is when the next wake starts.
                format: date-time
                type: string
              nights:
                description: Nights lists the last seven sleeps, oldest first, each
                  with its problems and the timing of its wake.
                items:
                  description: Night is one sleep of a schedule, with the wake that
                    ended it.
                  properties:
                    from:
                      description: From is when the schedule asked for sleep, whether
                        or not anything then slept.
                      format: date-time
                      type: string
                    problemCount:
                      description: ProblemCount is how many there were at least.
                      format: int32
                      type: integer
                    problems:
                      description: Problems lists five of those that the sleep and
                        the wake had, failures before warnings.
                      items:
                        description: Problem is one thing that is not as the schedule
                          asks.
                        properties:
                          message:
                            description: Message gives the details and, where there
                              is one, the cure.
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
                            description: 'Warning is true where nothing failed: the
                              schedule stays Ready.'
                            type: boolean
                        required:
                        - message
                        - object
                        - reason
                        type: object
                      type: array
                    until:
                      description: Until is when its wake began. It is absent while
                        the night lasts.
                      format: date-time
                      type: string
                    wake:
                      description: Wake is the timing of that wake, without its steps,
                        if the schedule's own hours began it.
                      properties:
                        due:
                          description: Due is the wake time, by which all should be
                            ready.
                          format: date-time
                          type: string
                        givenUp:
                          description: GivenUp is true if something was still not
                            ready when the timing stopped. Nothing is learnt from
                            such a wake.
                          type: boolean
                        late:
                          description: Late is how long after the wake time that was.
                            It is absent for a wake that was on time.
                          type: string
                        started:
                          description: Started is when the controller began.
                          format: date-time
                          type: string
                        steps:
                          description: Steps lists those that the wake had to wait
                            for, in their order.
                          items:
                            description: WakeStepTime is when one step of a wake was
                              over.
                            properties:
                              name:
                                description: Name is nodePools, databases, needs,
                                  wakeOrder[N], workloads or cronJobs.
                                type: string
                              readyAfter:
                                description: ReadyAfter counts from the start of the
                                  wake. It is absent until the step is over.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        took:
                          description: Took is how long it was until all was ready.
                            It is absent while the wake is under way.
                          type: string
                      required:
                      - due
                      - started
                      type: object
                  required:
                  - from
                  type: object
                type: array
              nodePools:
                description: NodePools lists the selected node pools.
                items:
                  description: NodePoolStatus describes one node pool.
                  properties:
                    message:
                      description: Message says what the pool waits for, or why it
                        stays up.
                      type: string
                    name:
                      description: Name is the pool's name.
                      type: string
                    nodeLabels:
                      additionalProperties:
                        type: string
                      description: |-
                        NodeLabels are those that all its nodes have and that some workload selects on. They and NodeTaints
                        are given while there are other schedules, and show which of those schedules' workloads could run on it.
                      type: object
                    nodeTaints:
                      description: NodeTaints are those that all its nodes have.
                      items:
                        description: |-
                          The node this Taint is attached to has the "effect" on
                          any pod that does not tolerate the Taint.
                        properties:
                          effect:
                            description: |-
                              Required. The effect of the taint on pods
                              that do not tolerate the taint.
                              Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                            type: string
                          key:
                            description: Required. The taint key to be applied to
                              a node.
                            type: string
                          timeAdded:
                            description: TimeAdded represents the time at which the
                              taint was added.
                            format: date-time
                            type: string
                          value:
                            description: The taint value corresponding to the taint
                              key.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      type: array
                    phase:
                      description: Phase is Awake, FallingAsleep, Asleep or Waking.
                      type: string
                    provider:
                      description: Provider is the API that manages it.
                      enum:
                      - gke
                      - eks
                      - asg
                      - aks
                      - karpenter
                      - capi
                      type: string
                    savedSize:
                      description: SavedSize is the number of nodes that a wake restores.
                      format: int32
                      type: integer
                  required:
                  - name
                  - phase
                  - provider
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                description: Phase is Awake, FallingAsleep, Asleep or Waking.
                type: string
              problemCount:
                description: ProblemCount counts all problems.
                format: int32
                type: integer
              problems:
                description: Problems lists the first 20 problems, failures before
                  warnings.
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
              scaleDownId:
                description: ScaleDownID identifies the next sleep.
                type: string
              scaleDownMetadata:
                additionalProperties:
                  type: string
                description: ScaleDownMetadata has the next sleep's type and repeat.
                type: object
              scaleUpID:
                description: ScaleUpID identifies the next wake.
                type: string
              scaleUpMetadata:
                additionalProperties:
                  type: string
                description: ScaleUpMetadata has the next wake's type and repeat.
                type: object
              state:
                description: State is ScheduleSuccess, ScheduleFailed or ScheduleCompleted.
                type: string
              transitions:
                description: Transitions lists the last 50 changes of phase or of
                  what is asleep, oldest first.
                items:
                  description: Transition is a change of phase, or of what is asleep.
                  properties:
                    asleep:
                      description: |-
                        Asleep is what the schedule keeps asleep from then until the next
                        transition. What two schedules cover counts for one of them.
                      properties:
                        databases:
                          additionalProperties:
                            format: int32
                            type: integer
                          description: Databases counts the stopped database instances
                            by class.
                          type: object
                        memoryBytes:
                          description: MemoryBytes is the memory requests of the pods
                            that were removed.
                          format: int64
                          type: integer
                        milliCPU:
                          description: MilliCPU is the CPU requests of the pods that
                            were removed.
                          format: int64
                          type: integer
                        nodes:
                          additionalProperties:
                            format: int32
                            type: integer
                          description: Nodes counts the removed nodes by instance
                            type.
                          type: object
                        workloads:
                          description: Workloads counts the workloads that were changed.
                          format: int32
                          type: integer
                      type: object
                    dryRun:
                      description: DryRun is true if none of this happened.
                      type: boolean
                    keptAwake:
                      description: KeptAwake is true while local hours, a need or
                        use keep some of the schedule's workloads awake in its sleep.
                      type: boolean
                    phase:
                      description: Phase is the phase from then on.
                      type: string
                    reason:
                      description: Reason is what decided the schedule's state.
                      type: string
                    time:
                      description: Time is when the change was seen.
                      format: date-time
                      type: string
                  required:
                  - phase
                  - time
                  type: object
                type: array
              wakeAhead:
                description: 'WakeAhead is what wakeAhead: auto has learnt: how early
                  the next wake starts.'
                type: string
              wakeStartedAt:
                description: WakeStartedAt is set while a wake is under way. The timeouts
                  of wakeOrder count from it.
                format: date-time
                type: string
              wakes:
                description: |-
                  Wakes lists the last wakes that the schedule's own hours began, oldest first: 20 with
                  wakeAhead: auto and otherwise one, and then the one that is under way.
                items:
                  description: Wake is the timing of a wake that the schedule's own
                    hours began.
                  properties:
                    due:
                      description: Due is the wake time, by which all should be ready.
                      format: date-time
                      type: string
                    givenUp:
                      description: GivenUp is true if something was still not ready
                        when the timing stopped. Nothing is learnt from such a wake.
                      type: boolean
                    late:
                      description: Late is how long after the wake time that was.
                        It is absent for a wake that was on time.
                      type: string
                    started:
                      description: Started is when the controller began.
                      format: date-time
                      type: string
                    steps:
                      description: Steps lists those that the wake had to wait for,
                        in their order.
                      items:
                        description: WakeStepTime is when one step of a wake was over.
                        properties:
                          name:
                            description: Name is nodePools, databases, needs, wakeOrder[N],
                              workloads or cronJobs.
                            type: string
                          readyAfter:
                            description: ReadyAfter counts from the start of the wake.
                              It is absent until the step is over.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    took:
                      description: Took is how long it was until all was ready. It
                        is absent while the wake is under way.
                      type: string
                  required:
                  - due
                  - started
                  type: object
                type: array
              workloads:
                description: Workloads counts the selected workloads.
                properties:
                  asleep:
                    description: Asleep counts the selected ones that are at their
                      sleeping size.
                    format: int32
                    type: integer
                  pending:
                    description: Pending counts the workloads, pools and databases
                      that are yet to sleep, to wake or to become ready.
                    format: int32
                    type: integer
                  protected:
                    description: Protected counts those that match but never sleep.
                    format: int32
                    type: integer
                  selected:
                    description: Selected counts those that the schedule selects,
                      protected ones aside.
                    format: int32
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: turndownsummaries.kubecost.com
spec:
  group: kubecost.com
  names:
    kind: TurndownSummary
    listKind: TurndownSummaryList
    plural: turndownsummaries
    singular: turndownsummary
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .problems[0].message
      name: Problem
      type: string
    - jsonPath: .causes[0].message
      name: Cause
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TurndownSummary is what a namespace's team may know of the cluster's schedules and policies.
          Only the controller writes it. It has no hook, and names no other namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          causes:
            description: Causes lists the first 50 things that hold the namespace
              up and that only the controller sees, failures first.
            items:
              description: Cause is why something is not as wanted yet. Unlike a Problem,
                it is told at once and fails no schedule.
              properties:
                level:
                  description: Level is Failure, Waiting or Warning.
                  type: string
                message:
                  description: Message gives the details, in the scheduler's or the
                    kubelet's words where it can.
                  type: string
                object:
                  description: Object is Kind/namespace/name, or Kind/name.
                  type: string
                reason:
                  description: Reason is the cause in one word.
                  type: string
                root:
                  description: Root is, for a need, the reason why that is not ready.
                  type: string
                until:
                  description: Until is when a grace period ends.
                  format: date-time
                  type: string
              required:
              - level
              - object
              - reason
              type: object
            type: array
          inputs:
            description: Inputs are what verdicts in the namespace depend on, besides
              its own objects. `turndown status` reads them.
            type: object
            x-kubernetes-preserve-unknown-fields: true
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
          omitted:
            description: Omitted counts the problems and causes for which there was
              no room.
            format: int32
            type: integer
          problems:
            description: Problems lists the namespace's first 50 problems, failures
              before warnings.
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
                  description: Root is, for NotReady, the cause that Kubernetes gave,
                    such as NoNodeFits.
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
          version:
            description: Version is that of the format.
            format: int32
            type: integer
        required:
        - inputs
        - version
        type: object
    served: true
    storage: true
    subresources: {}
