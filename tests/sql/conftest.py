from support.cases import run_case

__all__ = ["run_case"]
