"""What is no work, or is not allowed unless the task asks for it."""

import pytest

from loki.contract.requests import LocalOptions

LIST = "- [ ] Add a cart\n- [ ] Add the tax\n- [ ] Take the cart out of todo.md\n"


def test_a_ticked_box_is_no_work_and_the_spec_is_not_cut(project):
    project.commit({"todo.md": LIST})
    project.agent("""case $name.$TURN in
        1.1) sed -i '1s/ ]/x]/' todo.md;;
        1.2) sed -i /tax/d todo.md; touch cart.txt;;
        1.3) echo '- [ ] Add the tax' >> todo.md;;
        2.1) touch tax.txt;;
        3.1) sed -i 1d todo.md;;
    esac""")
    project.client.start("todo.md", options=LocalOptions(review=False, attempts=3, mode="import"))
    assert project.client.wait().session.exit_code == 0
    ticked, cut, _ = project.client.task("1").history
    assert "only marked its task as done" in ticked.detail
    assert "cuts the spec, in todo.md" in cut.detail
    assert "tax" in cut.detail
    assert [attempt.outcome for attempt in project.client.task("3").history] == ["landed"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("resolution", "title", "status", "flagged"),
    [
        ("from shop import tax", "Add tax", "failed", False),
        ("from shop import (cart, tax)", "Add tax", "completed", False),
        ("from shop import tax", "Replace the cart with tax", "completed", True),
    ],
    ids=["dropped", "merged into one line", "asked for"],
)
def test_a_conflict_is_not_resolved_by_dropping_what_has_landed(project, resolution, title, status, flagged):
    project.commit({"app.py": "import shop\n"})
    project.agent(f"""case $name.$TURN in
        cart.1) await began; echo 'from shop import cart' > app.py;;
        tax.1) mark began; await landed; echo 'from shop import tax' > app.py;;
        tax.*) echo '{resolution}' > app.py;;
        *) mark landed; touch signal;;
    esac""")
    project.run(["cart", {"id": "tax", "title": title}, {"id": "signal", "dependsOn": ["cart"]}], attempts=1, jobs=2)
    task = project.client.task("tax")
    assert task.status == status
    assert task.flags == (["resolves a conflict in app.py by dropping what had landed: cart"] if flagged else [])
    assert flagged or "cart" in project.show("app.py")
