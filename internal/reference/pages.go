// Package reference turns the components' own descriptions into the reference in the manual, and a JSON Schema.
package reference

import (
	"fmt"
	"reflect"
	"strings"

	"gateway/config"
	"gateway/internal/remote/agent"
	"gateway/internal/spec"
)

const notice = "<!-- Generated from the code. Update with: go test ./internal/reference -update -->\n\n"

// Pages returns the Markdown pages of the reference, by file name.
func Pages(catalog config.Catalog) map[string]string {
	return map[string]string{
		"settings.md": notice + "# General settings\n\n" + table(reflect.TypeFor[config.Document]()) +
			"\n## A pipeline\n\n" + table(reflect.TypeFor[config.PipelineSettings]()) +
			"\n## " + config.BoxFile + "\n\nThis file, beside the configuration, enrols a box for [remote configuration](../remote.md).\n" +
			"Its client id is by default the name, and `-remote`.\n\n" + table(reflect.TypeFor[agent.Settings]()),
		"sources.md": page("Sources", catalog.Sources, func(about spec.About) string { return "type: " + about.Name + "\n" + about.Example }),
		"steps.md":   page("Steps", catalog.Steps, func(about spec.About) string { return "- " + strings.ReplaceAll(about.Example, "\n", "\n  ") }),
		"sinks.md":   page("Sinks", catalog.Sinks, func(about spec.About) string { return "type: " + about.Name + "\n" + about.Example }),
	}
}

func page[E, T any](title string, kinds []spec.Kind[E, T], example func(spec.About) string) string {
	var links []string
	var sections strings.Builder
	for _, kind := range kinds {
		links = append(links, fmt.Sprintf("[%[1]s](#%[1]s)", kind.Name))
		fmt.Fprintf(&sections, "\n## %s\n\n%s\n\n```yaml\n%s\n```\n", kind.Name, kind.Doc, strings.TrimSpace(example(kind.About)))
		if settings := table(kind.Settings); settings != "" {
			sections.WriteString("\n" + settings)
		}
	}
	return notice + "# " + title + "\n\n" + strings.Join(links, " · ") + "\n" + sections.String()
}

func table(settings reflect.Type) string {
	var rows strings.Builder
	for _, d := range spec.Descriptions(settings) {
		fallback := ""
		if d.Required {
			fallback = "required"
		} else if d.Default != "" {
			fallback = "`" + d.Default + "`"
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s | %s |\n", d.Name, d.Type, fallback, strings.ReplaceAll(d.Doc, "|", `\|`))
	}
	if rows.Len() == 0 {
		return ""
	}
	return "| Setting | Type | Default | Meaning |\n| --- | --- | --- | --- |\n" + rows.String()
}
