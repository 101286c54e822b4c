use super::*;

fn detected(files: &[(&str, &str)]) -> Recipe {
    let mut tree = Tree::default();
    for (path, text) in [("src/lib/__init__.py", "")].iter().chain(files) {
        tree.write(path, text.as_bytes().to_vec());
    }
    Python.detect(&tree).unwrap().remove(0)
}

#[test]
fn what_the_tests_need_is_read_from_each_place_that_says_it() {
    let setup = ("setup.py", "");
    for (files, expected) in [
        (
            &[("pyproject.toml", "[project.optional-dependencies]\ntests = ['six']\ndocs = ['x']")]
                [..],
            "-e '.[tests]' pytest",
        ),
        (
            &[(
                "pyproject.toml",
                "[project]\n[dependency-groups]\na = ['six']\ndev = [{include-group = 'a'}, 'ruff>1', 'Sphinx-x']",
            )],
            "-e . six pytest",
        ),
        (
            &[(
                "pyproject.toml",
                "[project]\n[dependency-groups]\ndev = ['pytest', 'pytest-a']\ntesting-extra = ['six']",
            )],
            "-e . six pytest-a pytest",
        ),
        (
            &[(
                "pyproject.toml",
                "[project.optional-dependencies]\ndev = ['pytest>6', 'pytest-a']\ntest_extras = ['six']",
            )],
            "-e '.[dev,test_extras]' pytest",
        ),
        (&[setup, ("requirements.txt", "-e .[full]\nruff==1\ntrio\n")], "-e '.[full]' trio pytest"),
        (
            &[setup, ("setup.cfg", "[options.extras_require]\ntesting =\n    six\n")],
            "-e '.[testing]' pytest",
        ),
        (
            &[("setup.py", "setup(extras_require={'test': []}, tests_require=['six'],)")],
            "-e '.[test]' six pytest",
        ),
        (
            &[
                setup,
                (
                    "tox.ini",
                    "[testenv]\ndeps =\n  six\n  py27: mock\nextras = a, b\n[pytest]\naddopts = --cov",
                ),
            ],
            "-e '.[a,b]' six pytest pytest-cov",
        ),
        (
            &[
                setup,
                ("requirements/test.txt", "\u{feff}-r base.txt\r\n\r\n# no\r\n"),
                ("requirements/base.txt", "six  # why\r\n"),
            ],
            "-e . six pytest",
        ),
        (
            &[
                setup,
                (
                    "noxfile.py",
                    "\ndef lint(session):\n  session.install('x')\ndef tests(session):\n  session.install(\n'-e', '.[a]', \"six\", env={'A': 'b'})",
                ),
            ],
            "-e '.[a]' six pytest",
        ),
        (
            &[
                setup,
                (
                    ".github/workflows/a.yml",
                    "run: |\r\n  pip install -U pip --progress-bar off six \\\r\n mock dist/* && pytest",
                ),
            ],
            "-e . six mock pytest",
        ),
        (&[setup, ("uv.lock", "")], "-e . pytest -c /swemill/lock -c /tmp/locked.txt"),
        (&[("requirements.txt", "six")], "-r requirements.txt pytest"),
    ] {
        let mut install = detected(files).install;
        install.retain(|it| !it.ends_with("testbed.pth"));
        assert_eq!(install, [format!("uv pip install {expected}")]);
    }
}

#[test]
fn python_is_one_that_the_project_allows() {
    let tested = (".travis.yml", "python:\n  - 2.7\n  - '3.10'\n  - 3.9\nscript:\n  - test 3.11");
    assert_eq!(detected(&[tested]).toolchain[0], "python=3.10");
    assert_eq!(detected(&[tested, (".python-version", "3.13.1")]).toolchain[0], "python=3.13");
    assert_eq!(
        detected(&[("pyproject.toml", "[project]\nrequires-python = '>=3.13'")]).toolchain[0],
        "python=3.13"
    );
    assert_eq!(
        detected(&[("setup.py", "setup(python_requires='>=3.6, <3.11',)")]).toolchain[0],
        "python=3.10"
    );
}

#[test]
fn source_named_like_a_test_is_source_and_a_suite_with_an_odd_name_is_collected() {
    let recipe = detected(&[
        ("src/lib/latest.py", ""),
        ("src/lib/tests.py", "def test_odd(value): ..."),
        ("tests/parsing.py", "class Parsing(unittest.TestCase):\n    def test_a(self): ..."),
    ]);
    let layout = Layout::new(&recipe.paths).unwrap();
    assert!(layout.is_source("src/lib/latest.py") && layout.is_source("src/lib/tests.py"));
    assert!(layout.is_test("tests/parsing.py") && recipe.test.command.contains("tests/parsing.py"));
}

#[test]
fn programs_named_like_tests_are_not_collected_unless_they_are_the_only_tests() {
    let program = ("bin/test_speed.py", "");
    assert_eq!(detected(&[program]).test.command, "python -m pytest");
    let command = detected(&[program, ("tests/test_a.py", "")]).test.command;
    assert_eq!(command, "python -m pytest --ignore=bin");
}

#[test]
fn long_list_in_ci_is_cut_to_what_the_project_imports() {
    let workflow = "run: pip install six Pillow>5 pytest-mock jpeg-lite wheel\nrun: pip install 'user[tests]' doctr && pytest";
    let imports =
        ("tests/test_a.py", "import six\ntry:\n    from PIL import Image\n    import jpeg\n");
    let recipe = detected(&[("setup.py", ""), (".github/workflows/a.yml", workflow), imports]);
    assert_eq!(recipe.install, ["uv pip install -e . six 'Pillow>5' pytest-mock jpeg-lite pytest"]);
}

#[test]
fn benchmark_among_tests_with_unusual_names_is_not_run() {
    let tests = "class Cases(TestCase):\n    def test_a(self): pass\n";
    let files = [("setup.py", ""), ("tests/smoke.py", tests), ("tests/perf.py", tests)];
    let command = detected(&files).test.command;
    assert!(command.contains("smoke.py") && !command.contains("perf.py"), "{command}");
}
