//! Tests that need a database.

use super::{ADD, overview_of, task_in};
use crate::project::{Project, id, succeed, texts};

#[test]
#[ignore = "scripts/languages runs it"]
fn postgresql_of_the_workflow_serves_the_baseline_the_grader_and_the_agent() {
    let project = Project::fixture("postgresql_project", "postgresql");
    let task = task_in(&project, &[]);
    assert_eq!(
        texts(&task["PASS_TO_PASS"]),
        ["test_shop.py::test_no_earlier_run_has_used_the_server"]
    );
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
