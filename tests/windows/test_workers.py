"""Warm tools give what cold ones do."""

import shutil

import pytest

from tests.space import ESLINT_RULE, MESSY, PRETTIER_RULE, PYTHON_RULE, TIDY, alive, packages_near, wait_for

TRACE = {"BLADE_HOOKS_DEBUG": "server"}


def warm(space, name, text, *tools):
    """Write the file until each tool has run warm on it. A busy machine may take a few tries."""

    def attempt():
        (space.root / name).unlink(missing_ok=True)
        reply = space.write(name, text, env=TRACE)
        return all(f"{tool} ran warm" in reply.stderr for tool in tools) and reply

    return wait_for(attempt, 60)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_black_and_isort(served, ending):
    served.put("own/__init__.py", "")
    served.settings(PYTHON_RULE)
    text = f"import own\nimport requests\n{MESSY}# é漢🙂\n".replace("\n", ending)
    served.write("cold.py", text, env={"BLADE_HOOKS_SERVER": "0"})
    warm(served, "a.py", text, "black", "isort")
    tidy = 'import os\nimport sys\n\nimport requests\n\nimport own\n\nx = {"a": 1}\n# é漢🙂\n'
    assert served.read("a.py") == served.read("cold.py") == tidy.replace("\n", ending)

    served.put("pyproject.toml", "[tool.black]\nskip-string-normalization = true\n")
    warm(served, "b.py", MESSY * 2000, "black", "isort")
    assert served.read("b.py").startswith(TIDY.replace('"', "'"))


def test_prettier_and_eslint(served):
    served.with_node_tools()
    served.settings([PRETTIER_RULE, ESLINT_RULE])
    reply = warm(served, "src/a.js", "nowhere('é漢🙂')\n", "prettier", "eslint")
    assert served.read("src/a.js") == 'nowhere("é漢🙂");\n' and "no-undef" in reply.model

    served.put(".prettierrc", {"semi": False})
    served.put("eslint.config.mjs", "export default [{ rules: { 'no-var': 'error' } }];\n")
    reply = served.write("src/b.js", "nowhere( 1 );\n" * 3000)
    assert served.read("src/b.js") == "nowhere(1)\n" * 3000 and "no-undef" not in reply.model

    pids = [worker["pid"] for worker in served.server()["workers"]]
    # No worker stands in the project, once it has done what it does ahead.
    wait_for(lambda: shutil.rmtree(served.root, ignore_errors=True) or not served.root.exists())
    served.cli("server", "stop", cwd=served.base)
    assert pids and not any(map(alive, pids))


def test_type_aware_eslint_sees_a_change_in_another_file(served):
    served.with_node_tools(rules=None)
    packages = (packages_near(served.root) / "typescript-eslint/dist/index.js").as_uri()
    options = "languageOptions: { parserOptions: { projectService: true } }"
    rules = "rules: { '@typescript-eslint/no-floating-promises': 'error' }"
    config = f"import ts from '{packages}';\nexport default [ts.configs.base, {{ files: ['**/*.ts'], {options}, {rules} }}];"
    served.put("eslint.config.mjs", config)
    served.put("tsconfig.json", {"compilerOptions": {"target": "es2022", "types": []}})
    served.put("src/b.ts", "export function f() {}\n")
    served.settings({"run": ESLINT_RULE, "timeout": 120_000})
    text = "import { f } from './b';\nf();\n"
    assert "floating" not in warm(served, "src/a.ts", text, "eslint").model
    served.put("src/b.ts", "export async function f() {}\n")
    assert "floating" in served.write("src/c.ts", text).model, served.log()
