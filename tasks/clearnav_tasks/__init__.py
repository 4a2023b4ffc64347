"""ClearNav's Isaac Lab task. Importing this package registers it."""

import gymnasium

TASK = "ClearNav-Navigate-v0"

gymnasium.register(
    TASK,
    entry_point=f"{__name__}.env:NavigateEnv",
    disable_env_checker=True,
    kwargs={
        "env_cfg_entry_point": f"{__name__}.config:NavigateEnvCfg",
        "rsl_rl_cfg_entry_point": f"{__name__}.agent:NavigatePPOCfg",
    },
)
