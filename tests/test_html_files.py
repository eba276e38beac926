from datasette_agent.testing import call
from datasette_agent.web.decimals import aligned
from datasette_agent.web.standalone import text_html


async def test_a_download_has_links_that_work_from_a_file_and_decimals_that_line_up(make_site):
    site = await make_site()
    links = '[a](/data/vendors?x=1&y=2) [b](https://example.com/b) `<a href="/c">`'
    site.model.will(call("sql_query", database="data", sql="values (14), (9.8), (0.25), (null)"), links)
    await (chat := await site.chat()).send("Prices?")
    html = (await chat.get("/html")).text
    assert all(f'<td class="number">{number}</td>' in html for number in ("14.00", "9.80", "0.25"))
    assert 'href="http://localhost/data/vendors?x=1&amp;y=2"' in html and 'href="https://example.com/b"' in html
    assert "href=&quot;/c&quot;" in html


async def test_a_markdown_download_has_links_that_work_from_a_file_and_keeps_its_code_and_cells(site):
    kept = "[b](https://example.com/b) [c](//example.com) `[d](/d)`\n\n```\n` [e](/e)\n```"
    site.model.will(call("sql_query", database="data", sql="select '[f](/f) `' as f"), f"[a](/data?x=1) {kept}")
    await (chat := await site.chat()).send("Links?")
    text = (await chat.get("/markdown")).text
    assert f"[a](http://localhost/data?x=1) {kept}" in text and text.count("http://localhost") == 1


def test_aligning_drops_noise_and_keeps_long_integers_and_tiny_numbers():
    rows = aligned([[0.1 + 0.2, 1 / 3, "1.50"], [2**63 - 1, 1.5e-9, 2.0], [None, 0.0, 1e300]])
    assert [list(map(str, row)) for row in rows] == [
        ["0.3", "0.333333", "1.50"],
        ["9223372036854775807.0", "1.500E-9", "2"],
        ["None", "0.000000", "1.000E+300"],
    ]
    assert aligned([]) == []


async def test_in_markdown_a_table_that_was_shown_stands_outside_the_closed_details(site):
    queries = (
        call("sql_query", database="data", sql=f"select 1 as {mode}", display=mode) for mode in ("both", "model")
    )
    site.model.will(*queries, "Done.")
    await (chat := await site.chat()).send("Go")
    text = (await chat.get("/markdown")).text
    assert text.index("| both |") < text.index("<details>") < text.rindex("<details>") < text.index("| model |")


def test_stars_between_words_are_kept_and_emphasis_still_works():
    assert text_html("price*qty*(1-d) is *net*, **not** gross") == (
        "<p>price*qty*(1-d) is <em>net</em>, <strong>not</strong> gross</p>\n"
    )
