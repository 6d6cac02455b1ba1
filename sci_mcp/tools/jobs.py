"""Long work."""

from pydantic import Field

from sci_mcp.calls import Arguments, Call, Outcome, tool
from sci_mcp.calls.waiting import wait_for_call


class JobWait(Arguments):
    job: str
    cancel: bool = Field(False, description="Stop the job instead.")


@tool("adds", reviewer=True, waits=True)
async def job_wait(call: Call, args: JobWait) -> Outcome:
    """Wait up to 45 s for a job: any call that answered with a `job` id. Gives the finished call's own result, or
    status `running`; then call again."""
    return await wait_for_call(call, args.job, cancel=args.cancel)
