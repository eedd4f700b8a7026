"""Opening a report as a user's browser would."""


def opened(browser, path):
    """The page, and a list that collects its script errors and its requests for anything outside it."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", trouble.append)
    page.on(
        "request",
        lambda request: (
            request.url.startswith(("data:", "blob:", path.as_uri())) or trouble.append(request.url)
        ),
    )
    page.goto(path.as_uri())
    return page, trouble


def saved_decisions(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path
