package main

import (
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/unmoor-io/unmoor/settings"
	"github.com/unmoor-io/unmoor/types/v1alpha1"
)

// admissionSpec refuses what is plainly wrong when it is applied. It mirrors how
// settings.FromJSON turns a value into text, and then matches each setting's pattern.
func admissionSpec() admissionv1.ValidatingAdmissionPolicySpec {
	var names, quoted []string
	for _, name := range settings.Names() {
		names, quoted = append(names, string(name)), append(quoted, strconv.Quote(string(name)))
	}
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule: admissionv1.Rule{
					APIGroups: []string{v1alpha1.GroupVersion.Group}, APIVersions: []string{v1alpha1.GroupVersion.Version},
					Resources: []string{v1alpha1.SettingsResource},
				},
			},
		}}},
		MatchConditions: []admissionv1.MatchCondition{{
			// A bad Setting from before the policy must still be able to lose a finalizer.
			Name:       "new-or-changed-value",
			Expression: "oldObject == null || dyn(object).?value != dyn(oldObject).?value",
		}},
		Variables: []admissionv1.Variable{
			{Name: "value", Expression: `dyn(object).?value.orValue(dyn(""))`},
			{Name: "single", Expression: isScalar("variables.value")},
			{Name: "items", Expression: "type(variables.value) == list ? variables.value : dyn([variables.value])"},
			{Name: "flat", Expression: fmt.Sprintf("variables.items.all(i, %s || type(i) == map && i.all(k, %s))", isScalar("i"), isScalar("i[k]"))},
			// Go lower-cases the Turkish dotted I to i, but a pattern does not fold the two.
			{Name: "text", Expression: fmt.Sprintf(
				`variables.flat ? variables.items.map(i, type(i) == map ? i.map(k, k + "=" + %s).join("\n") : %s)`+
					`.join("\n").replace("\u0130", "i") : ""`,
				scalarText("i[k]"), scalarText("i"))},
			{Name: "shown", Expression: `variables.flat ? ` +
				`strings.quote(size(variables.text) > 80 ? variables.text.substring(0, 80) + "..." : variables.text) : "a nested value"`},
		},
		Validations: []admissionv1.Validation{{
			Expression:        "object.metadata.name in [" + strings.Join(quoted, ", ") + "]",
			MessageExpression: "object.metadata.name + " + strconv.Quote(" is not a setting; the settings are "+strings.Join(names, ", ")),
		}},
	}
	for _, d := range settings.Table {
		shape := "variables.single"
		if d.List {
			shape = "variables.flat"
		}
		spec.Validations = append(spec.Validations, admissionv1.Validation{
			Expression: fmt.Sprintf("object.metadata.name != %q || %s && size(variables.text) <= %d && variables.text.matches(%s)",
				d.Name, shape, settings.MaxValueBytes, strconv.QuoteToASCII(d.Pattern())),
			MessageExpression: fmt.Sprintf("%q + variables.shown + %q", string(d.Name)+" cannot be ", "; expected "+d.Expects),
		})
	}
	return spec
}

func isScalar(value string) string {
	return fmt.Sprintf("type(%[1]s) != list && type(%[1]s) != map", value)
}

// scalarText drops a number's fraction, which CEL may print with an exponent.
func scalarText(value string) string {
	return fmt.Sprintf(`(%[1]s == null ? "" : type(%[1]s) == double ? string(int(%[1]s)) : string(%[1]s))`, value)
}
