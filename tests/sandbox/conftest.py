import sys
from contextlib import ExitStack

import pytest

from sci_mcp.policy import Policy
from sci_mcp.project import Project
from sci_mcp.sandbox import choose_backend, confine
from sci_mcp.sandbox.system import private_folder, program_paths
from tests.support.sandboxes import BACKENDS, PYTHON, need_backend


class Box:
    """Runs bare Python under one backend, with no kernel in between."""

    def __init__(self, root, backend, stack):
        self.root, self.backend, self.stack = root, backend, stack
        self.use_policy()

    def use_policy(self, **sections):
        self.policy = Policy.model_validate({"sandbox": {"backend": self.backend}} | sections)

    def confinement(self, private=None, **options):
        private = private or self.stack.enter_context(private_folder())
        return confine(Project(self.root), self.policy, private, read=program_paths(), **options)

    def start(self, code, confinement=None, **options):
        confinement = confinement or self.confinement(**options)
        command = [*PYTHON, "-u", "-c", code]
        process = choose_backend(self.policy).start(confinement, command, stdout=-1, stderr=-2)
        self.stack.enter_context(process.stdout)
        self.stack.callback(process.kill)
        return process

    def run(self, code, confinement=None, **options):
        """Its output, and how it ended."""
        process = self.start(code, confinement, **options)
        return process.stdout.read().decode().strip(), process.wait()


@pytest.fixture
def box_of(project):
    with ExitStack() as stack:
        yield lambda backend: Box(project, need_backend(backend), stack)


@pytest.fixture(params=BACKENDS if sys.platform == "linux" else ["seatbelt"])
def box(request, box_of):
    return box_of(request.param)
