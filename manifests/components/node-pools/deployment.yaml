# The taint of the host pool, and of most system pools.
- op: add
  path: /spec/template/spec/tolerations/-
  value: {key: CriticalAddonsOnly, operator: Exists}
