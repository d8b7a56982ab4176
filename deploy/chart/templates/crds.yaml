{{- /* These are templates because Helm never upgrades a chart's crds folder. An annotation keeps them on uninstall. */ -}}
{{ .Files.Get "generated/crds.yaml" }}
