//! Tests that need a database.

use super::{ADD, overview_of, project_of, task_in};
use crate::project::{id, succeed, texts};

#[test]
#[ignore = "scripts/languages runs it"]
fn postgresql_of_the_workflow_serves_the_baseline_the_grader_and_the_agent() {
    let workflow = "jobs:\n  test:\n    services:\n      db:\n        image: postgres\n        env: {POSTGRES_DB: shop}\n    \
                    env: {DATABASE_URL: 'postgres://postgres@db/shop'}\n";
    let source = "import os\n\nimport psycopg\n\n\ndef total(price, postage):\n    with psycopg.connect(os.environ['DATABASE_URL']) as link:\n        \
                  return link.execute('select %s::int', [price]).fetchone()[0] + postage\n";
    // The second test passes only in a database that no earlier run has used.
    let tests = "import os\n\nimport psycopg\n\nimport shop\n\n\ndef test_total():\n    assert shop.total(20, 3) == 23\n    assert shop.total(40, 1) == 41\n\n\n\
                 def test_fresh():\n    with psycopg.connect(os.environ['DATABASE_URL']) as link:\n        link.execute('create table once ()')\n";
    let files = [
        (".github/workflows/ci.yml", workflow),
        ("requirements.txt", "psycopg[binary]\n"),
        ("shop.py", source),
        ("test_shop.py", tests),
    ];
    let project = project_of("postgresql", &files);
    let task = task_in(&project, &[]);
    assert_eq!(texts(&task["PASS_TO_PASS"]), ["test_shop.py::test_fresh"]);
    let query =
        ["shell", id(&task), "--", "psql", "-At", "shop", "-c", "select current_database()"];
    assert_eq!(succeed(&mut project.command(&query)).trim(), "shop");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn mysql_and_redis_start_from_the_state_that_install_has_left() {
    let recipe = r#"language = 'python'
toolchain = ['python=3.12', 'uv=0.12']
install = ['uv pip install pytest', 'redis-cli -p 7000 set price 7', 'mysql -uclerk -pword -h127.0.0.1 shop -e "create table stock select 5 as count"']
services = { mysql = { user = 'clerk', password = 'word', databases = ['shop'] }, redis = { port = 7000 } }
test = { runner = 'pytest', command = 'python -m pytest' }
paths = { source = ['sums.py'], tests = ['test_*.py'] }
"#;
    let tests = r#"from subprocess import check_output
import sums

def test_redis():
    assert check_output("redis-cli -p 7000 incr price", shell=True) == b"8\n"

def test_mysql():
    query = "update stock set count = count + 1; select * from stock"
    assert check_output(f"mysql -N -uclerk -pword -h127.0.0.1 shop -e '{query}'", shell=True) == b"6\n"
"#;
    let overview =
        overview_of("mysql", &[("recipe.toml", recipe), ("sums.py", ADD), ("test_a.py", tests)]);
    assert_eq!(texts(&overview["passing"]), ["test_a.py::test_mysql", "test_a.py::test_redis"]);
}
