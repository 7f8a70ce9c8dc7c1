apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  # turndown owns a field only while the workload sleeps, so by day Git decides it again.
  resource.customizations.ignoreDifferences.all: |
    managedFieldsManagers:
      - turndown
  # Asleep is Healthy: Suspended would spread to the whole application.
  resource.customizations.health.kubecost.com_TurndownSchedule: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for turndown to read this generation"}
    end
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local stalled, reconciling, ready = conditions.Stalled, conditions.Reconciling, conditions.Ready
    if stalled ~= nil and stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    end
    if ready ~= nil and ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    if ready ~= nil and ready.status == "False" then
      return {status = "Degraded", message = ready.message}
    end
    return {status = "Progressing", message = (reconciling or ready or {}).message or ""}
