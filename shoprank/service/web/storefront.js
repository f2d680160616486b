const form = document.getElementById("search");
const status = document.getElementById("status");
const hits = document.getElementById("hits");
const shopper = {
  user_id: (localStorage.shoprankUser ??= randomId()),
  session_id: (sessionStorage.shoprankSession ??= randomId()),
};

function randomId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

async function post(route, body) {
  const headers = { "Content-Type": "application/json" };
  const reply = await fetch(route, { method: "POST", headers, body: JSON.stringify(body) });
  const result = await reply.json();
  if (!reply.ok) throw new Error(result.error);
  return result;
}

function showError(error) {
  status.textContent = error.message;
}

// Product text only ever goes into textContent, so it is never read as HTML.
function card({ id, product }, queryId) {
  const item = document.getElementById("hit").content.firstElementChild.cloneNode(true);
  const fill = (name, text) => Object.assign(item.querySelector(`.${name}`), { textContent: text ?? "" });
  const money = (amount) => amount?.toFixed(2).concat(" ", product.currency ?? "");
  const report = (action) => post("events", [{ action, product_id: id, query_id: queryId, ...shopper }]);
  if (product.images) Object.assign(item.querySelector("img"), { src: product.images[0], hidden: false });
  fill("category", product.category?.[0]);
  fill("rating", product.rating && `★ ${product.rating} (${product.review_count ?? 0})`);
  fill("price", money(product.price));
  fill("list-price", product.list_price > product.price ? money(product.list_price) : "");
  const description = fill("description", product.description);
  const title = fill("title", product.title);
  title.onclick = () => {
    description.hidden = !description.hidden;
    title.ariaExpanded = !description.hidden;
    if (!description.hidden) report("click").catch(showError);
  };
  const buy = item.querySelector(".buy");
  buy.onclick = () =>
    report("purchase").then(() => Object.assign(buy, { textContent: "Bought", disabled: true }), showError);
  return item;
}

async function search(query, ranker) {
  const page = await post("search", { query, ranker: ranker || null, ...shopper });
  if (page.redirect) return location.replace(page.redirect);
  const reading = page.corrected_query ? `Read as “${page.corrected_query}”. ` : "";
  status.textContent = `${reading}${page.total.toLocaleString()} products, ranked by ${page.ranker}.`;
  hits.replaceChildren(...page.hits.map((hit) => card(hit, page.query_id)));
}

const asked = new URLSearchParams(location.search);
form.q.value = asked.get("q") ?? "";
form.ranker.value = asked.get("ranker") ?? "";
form.ranker.onchange = () => form.submit();
if (form.q.value) search(form.q.value, form.ranker.value).catch(showError);
