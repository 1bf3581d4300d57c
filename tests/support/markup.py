"""An incident with markup in every name and log line, and an HTML parser for assertions on pages."""

import json
from html.parser import HTMLParser

from tests.support.incident_builder import IncidentBuilder, from_onset

MARKUP = (
    "<img src=x onerror=alert(1)>\"'><script>alert(2)</script> **b** [l](http://x.test) {{7*7}} @here \x1b[31m\u202e"
)
MARKUP_COMPONENT = '<b onclick="alert(3)">o\'rders</b>'


def write_markup_incident(directory):
    builder = IncidentBuilder(
        (("web", MARKUP_COMPONENT), ("web", "search")),
        failures={MARKUP_COMPONENT: 12},
        changes=[(from_onset(-60), MARKUP_COMPONENT, "release", MARKUP)],
    )
    builder.add_routine_logs(MARKUP_COMPONENT)
    builder.add_logs(MARKUP_COMPONENT, "failed: " + MARKUP.replace("{", "{{").replace("}", "}}"), range(0, 300, 3))
    builder.write(directory)
    incident = json.loads((directory / "incident.json").read_text())
    (directory / "incident.json").write_text(json.dumps(incident | {"title": MARKUP, "description": MARKUP}))
    return directory


class HtmlDocument(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self._text_chunks = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._text_chunks.append(data)

    @property
    def text(self):
        return " ".join("".join(self._text_chunks).split())

    def get_attribute_values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]

    def get_field_value(self, name):
        return next(attributes["value"] for _, attributes in self.elements if attributes.get("name") == name)

    @property
    def active_elements(self):
        """Return the elements that could run a script or fetch a resource, except the page's own script."""
        return [
            (tag, attributes)
            for tag, attributes in self.elements
            if (tag in ("script", "img", "iframe") and attributes.get("src") != "/static/page.js")
            or any(name.startswith("on") or name == "style" for name in attributes)
            or not attributes.get("href", "#").startswith(("#", "/"))
        ]
