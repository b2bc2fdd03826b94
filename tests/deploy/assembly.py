"""Reading what `cdk synth` wrote."""

import json
from dataclasses import dataclass
from pathlib import Path

from sol.config.settings import Settings
from sol_infra import topology

ROOT = Path(__file__).parents[2]
STACK = "sol-test-at-20-chars"

FUNCTIONS = [function.name for function in topology.functions(Settings())]
"""Those of a stack without Matrix or Slack."""


def logical_id(name):
    return name.title().replace("-", "").replace("_", "")


@dataclass(frozen=True)
class Assembly:
    folder: Path
    messages: str
    """What the app wrote to standard error."""

    @property
    def template_file(self):
        return self.folder / f"{STACK}.template.json"

    @property
    def template(self):
        return json.loads(self.template_file.read_text())

    def __getitem__(self, logical_id):
        return self.template["Resources"][logical_id]

    def properties(self, logical_id):
        return self[logical_id]["Properties"]

    def every(self, kind):
        """Properties by logical id. A rule about every resource of a kind must not pass for want of any."""
        resources = self.template["Resources"]
        found = {name: each["Properties"] for name, each in resources.items() if each["Type"] == f"AWS::{kind}"}
        assert found, f"no {kind} in the template"
        return found

    def permissions(self, role):
        """Each action that a role is allowed, with the logical id of what it may act on."""
        (policy,) = self.properties(role)["Policies"]
        return {
            (action, target(resource))
            for statement in policy["PolicyDocument"]["Statement"]
            for action in listed(statement["Action"])
            for resource in listed(statement["Resource"])
            if "Fn::GetAtt" in resource
        }

    def document(self, logical_id):
        """An OpenSearch policy, with logical ids in place of references."""
        text = self.properties(logical_id)["Policy"]
        parts = [text] if isinstance(text, str) else text["Fn::Join"][1]
        return json.loads("".join(part if isinstance(part, str) else target(part) for part in parts))

    def asset(self, logical_id):
        return self.folder / self[logical_id]["Metadata"]["aws:asset:path"]


def listed(value):
    return value if isinstance(value, list) else [value]


def target(reference):
    """The logical id that a Ref or GetAtt points at."""
    return reference["Ref"] if "Ref" in reference else reference["Fn::GetAtt"][0]
