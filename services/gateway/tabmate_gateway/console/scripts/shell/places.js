// Where the reader was in each view that they have left, so that Back returns there.

const MOST_PLACES = 30;
const places = new Map(); // by address, the latest last

const linkTo = (root, hash) => [...root.querySelectorAll("a")].find((link) => link.hash === hash);

/** Called once the address is the next view's, which tells the link that the reader took. */
export function rememberPlace({ address, path, root, kept }) {
  const { hash } = location;
  const linkTop = linkTo(root, hash)?.getBoundingClientRect().top;
  places.delete(address);
  places.set(address, { address, path, kept, scrollTop: root.scrollTop, hash, linkTop });
  if (places.size > MOST_PLACES) places.delete(places.keys().next().value);
}

export const placeAt = (address) => places.get(address);

export const forgetPlace = (address) => places.delete(address);

/** The address of a list, with the filters and the order that it last had. */
export const lastAddress = (path) => [...places.values()].findLast((place) => place.path === path)?.address ?? path;

/** The link that was taken stands where it stood, though rows may have come above it, and has the keyboard. */
export function returnTo({ scrollTop, hash, linkTop }, root) {
  root.scrollTop = scrollTop;
  const link = linkTo(root, hash);
  if (!link || linkTop === undefined) return;
  if (scrollTop) root.scrollTop += link.getBoundingClientRect().top - linkTop;
  if (document.activeElement === root) link.focus({ preventScroll: true });
}
