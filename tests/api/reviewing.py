"""Stands in for a gate's reviewers."""

from tests.support.processes import wait_until

EXACT = {"name": "answer", "options": {"match": "exact"}}
WIDE = {"signals": [{"score": "task", "margin": 0.25}], "waive": ["decoy"]}


def at_rest(api, gate):
    """The gate, once it has ended or waits for people."""

    def read():
        found = api.read(f"/gates/{gate['id']}")
        return found if found["awaits_people"] or found["finished_at"] else None

    return wait_until(read, 30)


def open_reviews(api, gate):
    at_rest(api, gate)
    return list(api.items(f"/gates/{gate['id']}/reviews", state="open"))


def put(api, gate, review, **answer):
    return api.put(f"/gates/{gate['id']}/reviews/{review['id']}", json=answer)


def review_to_the_end(api, gate, answer_to):
    while reviews := open_reviews(api, gate):
        for review in reviews:
            response = put(api, gate, review, **answer_to(review))
            if response.status_code == 409:
                break
            assert response.is_success, response.text
    return api.ended(gate)


def fair_marks(review):
    return {
        name: float(review[name].split()[-1] == review["target"])
        for name in ("first", "second")
        if review[name] is not None
    }


def fair_winner(review):
    first, second = fair_marks(review).values()
    return {"winner": "tie" if first == second else "first" if first else "second"}
