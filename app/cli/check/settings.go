package check

import (
	"github.com/unmoor-io/unmoor/app/cli/report"
	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types"
	"github.com/unmoor-io/unmoor/types/reason"
)

func checkSettings(cfg settings.Settings, mode report.Mode, facts Facts) (findings []finding) {
	add := func(f finding) { findings = append(findings, f) }
	for _, problem := range mode.InvalidSettings {
		add(found(report.Failed, report.Topic(reason.InvalidSetting), "No failover starts until this is corrected").because(problem))
	}
	if mode.Selecting() {
		add(found(report.OK, report.PolicyTopic, "%s", mode.PolicyText()))
	} else if mode.SelectsNothing() {
		add(found(report.Warning, report.PolicyTopic, "No pod is selected").
			because("To see what a policy would do, without storing it:", report.TryPolicyCommand("check")))
	}
	if cfg.DryRun && !cfg.Invalid(settings.NameDryRun) {
		add(found(report.Warning, report.Topic(reason.DryRun), "Dry run is on").
			because("Nothing is moved. To act:", cfg.SetCommand(settings.NameDryRun, "false")))
	}
	if cfg.Paused {
		add(found(report.Warning, report.Topic(reason.Paused), "unmoor is paused").
			because("Nothing new starts. To resume:", cfg.SetCommand(settings.NamePaused, "false")))
	}
	for _, name := range facts.Overridden.Names() {
		add(found(report.Note, report.OverriddenTopic, "%s", report.OverriddenText(name, facts.Overridden[name])).
			because(report.OverriddenAdvice))
	}
	if len(facts.UnknownKinds) > 0 {
		add(found(report.Warning, report.KindUnknownTopic, "%s names kinds that the cluster lacks", settings.NameControllerBlacklist).
			about(facts.UnknownKinds...).
			because("They protect nothing. Check their spelling against:", types.NewCommand("kubectl", "api-resources")))
	}
	return findings
}
