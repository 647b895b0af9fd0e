import { describe, expect, test } from "vitest";
import { answer, failureOf, idsOf, inData, items, readApi, slice, startApi } from "./api.js";

const answering = (body, headers = {}, status = 200) =>
  startApi((_request, response) => answer(response, status, headers, JSON.stringify(body)));
const onePage = (envelope, headers = {}) => answering({ data: items(0, 10), ...envelope }, headers);

describe("without pagination", () => {
  test.each([
    [{ "X-Next-Cursor": "abc" }, '{cursorHeader: "x-next-cursor"}'],
    [{ "Next-Page-Token": "abc" }, '{cursorHeader: "next-page-token"}'],
    [{ "X-Next-Page": "2" }, '{cursorHeader: "x-next-page"}'],
    [{ "X-Cursor": "abc" }, '{cursorHeader: "x-cursor"}'],
    [{ "x-ms-continuation": "abc" }, '{cursorHeader: "x-ms-continuation"}'],
    [{ "Sforce-Locator": "abc" }, '{cursorHeader: "sforce-locator"}'],
    [{ "X-Next-Url": "/items?after=9" }, '{nextHeader: "x-next-url"}'],
    [{ "X-WP-TotalPages": "3" }, "3 pages (the x-wp-totalpages header)"],
    [{ "X-Pagination-Page-Count": "3" }, "3 pages"],
    [{ "X-Total": "25" }, "25 rows"],
    [{ "X-Has-More": "true" }, "set to true"],
    [{ "X-Pagination": '{"TotalPages": 3}' }, "3 pages (the x-pagination header)"],
  ])("the header %o fails the read", async (headers, message) => {
    const error = await failureOf(readApi(await onePage({}, headers), inData()));
    expect(error.message).toContain(message);
    expect(error.message).toContain("pagination");
  });

  test.each([
    [{ total_pages: 3 }, '3 pages ("total_pages")'],
    [{ meta: { pagination: { pageCount: 3 } } }, "3 pages"],
    [{ current_page: 1, last_page: 3 }, "3 pages"],
    [{ nbPages: 3 }, "3 pages"],
    [{ numFound: 25 }, "25 rows"],
    [{ total: { value: 25 } }, "25 rows"],
    [{ total_data: 25 }, "25 rows"],
    [{ "@odata.count": "25" }, "25 rows"],
    [{ remaining: 15 }, "what remains"],
    [{ has_more: "true" }, "set to true"],
    [{ more: 1 }, "set to true"],
    [{ IsTruncated: true }, "set to true"],
    [{ isLast: false }, "set to false"],
    [{ done: false }, "set to false"],
    [{ next_page: 2 }, '{cursorPath: "next_page"}'],
    [{ cursor: "abc" }, '{cursorPath: "cursor"}'],
    [{ offset: "itr/rec" }, '{cursorPath: "offset"}'],
    [{ metadata: { continue: "abc" } }, '{cursorPath: "metadata.continue"}'],
    [{ pageInfo: { hasNextPage: true, endCursor: "abc" } }, '{cursorPath: "pageInfo.endCursor"}'],
    [{ links: [{ rel: "self" }, { rel: "next", href: "/items?p=2" }] }, '{nextPath: "links.next.href"}'],
    [{ LastEvaluatedKey: { id: 9 } }, '"LastEvaluatedKey"'],
    [{ page: 1, per_page: 10 }, "as many rows as a page holds"],
  ])("%j fails the read", async (envelope, message) => {
    const api = await onePage(envelope);
    const error = await failureOf(readApi(api, inData()));
    expect(error.message).toContain(message);
    expect(error.message).toContain("pagination");
    expect(await readApi(api, inData({ type: "none" }))).toHaveLength(10);
  });

  test.each([
    ["1", [{ pages: 3 }, items(0, 2)]],
    ["a.b.c.d.e.nodes", { a: { b: { c: { d: { e: { nodes: items(0, 2), pageInfo: { hasNextPage: true } } } } } } }],
  ])("a sign beside rows at %s is seen", async (path, body) => {
    await expect(readApi(await answering(body), { response: { items: path } })).rejects.toThrow("rows are missing");
  });

  test.each([
    [{ total_pages: 1, per_page: 10, last_page: 1 }, {}],
    [{ total: 10, limit: 10, offset: 0 }, {}],
    [{ limit: 50, count: 10, next_cursor: "", remaining: 0 }, {}],
    [{ cursor: "abc", has_more: false }, {}],
    [{ cursor: "abc", next: null }, {}],
    [{ next_cursor: 0, next_cursor_str: "0", last: true, done: true }, {}],
    [{ rate_limit: { remaining: 99, total: 100 }, next_billing_date: "2027-01-01", unread_count: 70 }, {}],
    [{}, { "x-ratelimit-remaining": "99", "x-ratelimit-total": "100", "x-cache-count": "70", "x-nextjs-cache": "HIT" }],
    [{}, { "x-next-page": "", "x-total-pages": "1", "sforce-locator": "null", "content-range": "0-9/*" }],
  ])("%j with %j is a whole table", async (envelope, headers) => {
    expect(await readApi(await onePage(envelope, headers), inData())).toHaveLength(10);
  });
});

test.each([
  [{ cursorHeader: "X-Next-Cursor" }],
  [{ cursorHeader: "X-Next-Cursor", cursorQuery: "X-Cursor", parametersIn: "header" }],
  [{ nextHeader: "X-Next-Url" }],
  [{ nextPath: "links.next.href" }],
])("pages are followed with %j", async (paging) => {
  const api = await startApi(({ query, headers }, response) => {
    const from = Number((paging.parametersIn ? headers["x-cursor"] : query.cursor) ?? 0);
    const href = `?cursor=${from + 10}`;
    if (from < 20) response.setHeader("x-next-cursor", from + 10).setHeader("x-next-url", href);
    return { data: slice(from, 10, 25), links: [{ rel: "self" }, ...(from < 20 ? [{ rel: "next", href }] : [])] };
  });
  expect(await idsOf(readApi(api, inData(paging)))).toEqual(items(0, 25));
});

describe("a slip in a path", () => {
  test.each([
    [{ cursorPath: "meta.resume_form" }, '{cursorPath: "meta.resume_from"}'],
    [{ cursorPath: "meta.resumeFrom" }, '{cursorPath: "meta.resume_from"}'],
    [{ cursorPath: "resume_from" }, '{cursorPath: "meta.resume_from"}'],
    [{ cursorPath: "data.-1.idd" }, '{cursorPath: "data.-1.id"}'],
    [{ nextPath: "meta.onwards" }, '{nextPath: "meta.onward"}'],
    [{ cursorHeader: "X-Resum" }, '{cursorHeader: "x-resume"}'],
    [{ type: "offset", morePath: "meta.goesOn" }, 'Did you mean "meta.goes_on"?'],
    [{ type: "offset", totalQuery: "meta.sise" }, 'Did you mean "meta.size"?'],
  ])("fails, and names the near one: %j", async (paging, message) => {
    const meta = { resume_from: "abc", onward: "/items?p=2", goes_on: true, size: 25 };
    await expect(readApi(await onePage({ meta }, { "x-resume": "abc" }), inData(paging))).rejects.toThrow(message);
  });

  test.each([
    [{ cursorPath: "nextPageToken" }, { prevPageToken: "abc", limit: 10 }],
    [{ nextPath: "paging.next" }, { paging: { cursors: { before: "a", after: "b" } } }],
  ])("isn't seen in a table of one page, where %j is rightly absent", async (paging, envelope) => {
    expect(await readApi(await onePage(envelope), inData(paging))).toHaveLength(10);
  });
});

describe("a refusal after the last page", () => {
  /** `refuses` says which pages give `status`. */
  function refusing({ total, status = 404, said = {}, envelope = {}, refuses = (page) => page * 10 >= total }) {
    return startApi(({ query }, response) => {
      const page = Number(query.page ?? Math.ceil(query.offset / 10));
      if (refuses(page)) return answer(response, status, {}, JSON.stringify(said));
      return { data: slice(page * 10, 10, total), ...envelope };
    });
  }

  test.each([
    { total: 25 },
    { total: 5 },
    { total: 25, status: 400 },
    { total: 20, status: 416 },
    { total: 20, said: { detail: "Invalid page." } },
    { total: 20, said: { data: [], has_more: false } },
    { total: 20, envelope: { total_pages: 2 } },
    { total: 20, envelope: { total: 20 } },
  ])("is the end: %j", async (table) => {
    for (const type of ["page", "offset"]) {
      expect(await idsOf(readApi(await refusing(table), inData({ type })))).toEqual(items(0, table.total));
    }
  });

  test.each([
    { total: 20, said: { message: "Page not found" } },
    { total: 20, status: 400, said: { message: "Invalid page: the maximum is 2" } },
    { total: 45, said: { detail: "Invalid page." }, refuses: (page) => page === 2 },
    { total: 25, envelope: { has_more: true } },
    { total: 25, envelope: { total_pages: 4 } },
    { total: 25, envelope: { total: 40 } },
  ])("may be a hole, and fails: %j", async (table) => {
    const error = await failureOf(readApi(await refusing(table), inData({ type: "page" })));
    expect(error.code).toBe("INCOMPLETE_READ");
  });

  test("fails when the page before was short only because the API caps its size", async () => {
    const api = await refusing({ total: 45, refuses: (page) => page === 1 });
    await expect(readApi(api, inData({ type: "page", pageSize: 100 }))).rejects.toThrow("404");
  });

  test.each([{}, { detail: "Invalid page." }, { error: "Expired", next: null }])(
    "fails when the API gave a cursor for it: %j",
    async (said) => {
      const pages = { undefined: { data: items(0, 10), at: "a" }, a: { data: items(10, 13), at: "b" } };
      const api = await startApi(
        ({ query }, response) => pages[query.cursor] ?? answer(response, 404, {}, JSON.stringify(said)),
      );
      await expect(readApi(api, inData({ cursorPath: "at" }))).rejects.toThrow("404");
    },
  );
});

describe("a last page that hands back the cursor that was sent", () => {
  const ending = (last) =>
    startApi(({ query }) => ({ data: items(0, 2), next: "a", url: "?cursor=a", ...(query.cursor && last) }));

  test.each([{ cursorPath: "next" }, { nextPath: "url" }])("is the end if it has no rows, with %j", async (paging) => {
    expect(await idsOf(readApi(await ending({ data: [] }), inData(paging)))).toEqual(items(0, 2));
  });

  test("is the end if it says so", async () => {
    const api = await ending({ data: items(2, 3), has_more: false });
    expect(await idsOf(readApi(api, inData({ cursorPath: "next" })))).toEqual(items(0, 3));
  });

  test.each([{ data: items(2, 4) }, { data: [], has_more: true }])("fails with %j", async (last) => {
    expect((await failureOf(readApi(await ending(last), inData({ cursorPath: "next" })))).code).toBe("INCOMPLETE_READ");
  });
});

test.each([
  { book: { title: "Atlas", pages: 320 } },
  { owner: { id: 7, followers: { total: 5400 } } },
  { _shards: { total: 15 } },
  { error: { code: 0, message: "" } },
  { status: "failed" },
])("%j beside the rows says nothing about the list", async (envelope) => {
  expect(await idsOf(readApi(await onePage(envelope), inData()))).toHaveLength(10);
});

test.each([
  [{ paging: { current: 1, last: 3 } }, "3 pages"],
  [{ meta: { name: "users", total: 25 } }, "25 rows"],
  [{ data: [], success: false, message: "Token expired" }, 'reports an error ("Token expired")'],
  [{ data: [], status: "error" }, "reports an error"],
])("%j isn't the whole list", async (envelope, message) => {
  expect((await failureOf(readApi(await onePage(envelope), inData()))).message).toContain(message);
});
