"""What is masked in a page's text, which questions are about it, and how it is made to fit."""

import random

import pytest

from tabmate.analysis.formats.page_report import View
from tabmate.analysis.masking.view import mask_view
from tabmate_llm_worker.page.excerpt import page_parts
from tabmate_llm_worker.page.relevance import relevance


def view(text, selection=""):
    return View(address="http://localhost:3000/tickets/7", title="Ticket 7", text=text, selection=selection)


@pytest.mark.parametrize(
    ("shown", "secret"),
    [
        ("password: hunter", "hunter"),
        ("The password is Tr0ub4dor.", "Tr0ub4dor"),
        ("API key\tab12cd34", "ab12cd34"),
        ("Secret\n\nwinter_2024", "winter_2024"),
        ("Copy this now\n4f9a0c7e1b2d4c6a8e0f1a3b5c7d9e2f", "4f9a0c7e1b2d4c6a8e0f1a3b5c7d9e2f"),
        ("Paid with 4242 4242 4242 4242 today", "4242 4242 4242 4242"),
        ("postgres://app:hunter@db/shop", "hunter"),
        ("-----BEGIN RSA PRIVATE KEY-----\nshort\n-----END RSA PRIVATE KEY-----", "short"),
    ],
)
def test_a_secret_is_masked_also_when_it_alone_is_selected(shown, secret):
    assert secret not in mask_view(view(shown, selection=secret)).model_dump_json()


def test_what_a_page_is_about_is_not_masked():
    text = (
        "Order 4815162342 of ann@example.com, INV-2024-000123-EU-WEST, 1700000000000\nPassword reset\nToken expired\n"
        "ERR_CONNECTION_REFUSED: java.lang.IllegalArgumentException in internationalization_settings"
    )
    assert mask_view(view(text, selection="ann@example.com")) == view(text, selection="ann@example.com")


@pytest.mark.parametrize(
    ("question", "selection", "expected"),
    [
        ("Summarise this ticket", "", "surely"),
        ("What does this error mean?", "", "surely"),
        ("What does this mean?", "E4012", "surely"),
        ("What does this mean?", "", "perhaps"),
        ("Who is the assignee?", "", "perhaps"),
        ("How do I fix this error?", "", "perhaps"),
        ("Why is this page slow?", "E4012", "no"),
        ("What is the capital of France?", "", "no"),
    ],
)
def test_a_question_is_known_to_be_about_the_page_by_its_words(question, selection, expected):
    assert relevance(question, view("Assignee: Ann\nPayment failed: E4012", selection)) == expected


def test_a_long_page_fits_its_room_with_the_selection_and_the_lines_that_were_asked_for():
    chance = random.Random(7)
    for _ in range(20):
        lines = ["filler " * chance.randrange(1, 60) for _ in range(60)]
        lines.insert(chance.randrange(60), "Assignee\nAnn Quetzal")
        room, selection = chance.randrange(1500, 6000), "chosen " * chance.randrange(1, 100)
        page, selected = page_parts(view("\n".join(lines)[:20_000], selection), "Who is the assignee?", room)
        assert "Assignee\nAnn Quetzal" in page
        assert selection.strip() in selected
        assert len(page) + len(selected) <= room + 200  # the labels


def test_a_small_model_gets_only_the_lines_that_fit_a_question_if_any_do():
    page = view("\n".join(["Stock is counted on Thursday.", *(f"Lot {number}" for number in range(1, 40))]))
    [fitting] = page_parts(page, "When is stock counted?", 2500, only_fitting=True)
    [whole] = page_parts(page, "What is up here?", 2500, only_fitting=True)
    assert ("Thursday" in fitting, "Lot 39" in fitting, "Lot 39" in whole) == (True, False, True)
