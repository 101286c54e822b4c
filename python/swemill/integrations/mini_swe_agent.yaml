# mini-swe-agent tells its environment which task a run is about only through this command.
run:
  env_startup_command: "swemill-start {{ instance_id }}"
environment:
  environment_class: swemill.integrations.mini_swe_agent.Environment
