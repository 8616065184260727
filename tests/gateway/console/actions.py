async def ask(page, question):
    box = page.get_by_role("textbox", name="Question")
    await box.fill(question)
    await box.press("Enter")


def last_answer(page):
    return page.locator(".answer").last


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
