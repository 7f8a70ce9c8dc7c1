// The generator of policies/prices/table.json.
module github.com/turndown-gitops/turndown/e2e/tools/modules/prices

go 1.26.8
