"""`mc2 register` and `mc2 path`."""

from argparse import Namespace

from mc2_tasks.cli.arguments import Commands, add_command
from mc2_tasks.core.folders import task_configs_dir
from mc2_tasks.tasks.registration import register, stub_folder, unregister


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "register", run_register, "mc2 register")
    parser.add_argument("--remove", action="store_true", help="undo it")
    add_command(
        commands, "path", run_path, 'lm_eval --include_path "$(mc2 path)" --tasks mc2_cogs ...'
    )


def run_register(args: Namespace) -> None:
    """Make the tasks known to lm_eval, from any folder."""
    if args.remove:
        unregister()
        print("The tasks are no longer registered.")
    else:
        print(f"Registered {register()} tasks and groups in {stub_folder()}")


def run_path(_args: Namespace) -> None:
    """Print the folder to give lm_eval as --include_path."""
    print(task_configs_dir())
