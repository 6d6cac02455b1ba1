"""Where a project stands."""

from sci_mcp.calls import Arguments, Call, Result, tool


class ProjectStatus(Arguments):
    pass


@tool("reads")
async def project_status(call: Call, args: ProjectStatus) -> Result:
    """Call this first. The project's files, datasets, artifacts, named values, latest runs, jobs, plan and review, and
    what the policy allows: all that is needed to carry on."""
    from sci_mcp.publish.status import status_of

    return await status_of(call)
