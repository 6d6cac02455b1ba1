"""Running a skill's script as an agent would: read it, edit its settings, send it."""


def run_script(agent, skill, file, settings="", **arguments):
    """`settings` are assignments that take the place of the script's own."""
    code = agent.call("skill_read", name=skill, file=f"scripts/{file}")["text"]
    assert code.count("# --- Analysis\n") == 1
    code = code.replace("# --- Analysis\n", f"{settings}\n" if settings else "")
    return agent.call("run_r" if file.endswith(".R") else "run_python", code=code, **arguments)


def values_of(agent):
    return agent.call("project_status")["values"]
