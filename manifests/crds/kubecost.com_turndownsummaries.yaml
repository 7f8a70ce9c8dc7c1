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
