# Argo CD's side of living with turndown. Add it to the kustomizations that hold
# argocd-cm and your Applications; it changes whichever of them it finds.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: argocd-cm.yaml
    target: {kind: ConfigMap, name: argocd-cm}
# A patch would replace the sync options that are there. This adds to them.
replacements:
  - sourceValue: RespectIgnoreDifferences=true
    targets:
      - select: {group: argoproj.io, kind: Application}
        fieldPaths: ["spec.syncPolicy.syncOptions.[=RespectIgnoreDifferences=true]"]
        options: {create: true}
      - select: {group: argoproj.io, kind: ApplicationSet}
        fieldPaths: ["spec.template.spec.syncPolicy.syncOptions.[=RespectIgnoreDifferences=true]"]
        options: {create: true}
