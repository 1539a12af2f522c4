export default function ({ data, parentElement }) {
  const holder = parentElement.querySelector("#holder");
  if (holder.shown !== data) {
    holder.innerHTML = holder.shown = data; // escaped on the server, by the templates
  }
  // A plain click follows a link without reloading the app. With a key held, the browser has its way.
  holder.onclick = (click) => {
    const link = click.target.closest("a[href^='./']");
    if (link && !(click.ctrlKey || click.metaKey || click.shiftKey)) {
      click.preventDefault();
      history.pushState({}, "", link.href);
      dispatchEvent(new PopStateEvent("popstate"));
      document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
    }
  };
}
