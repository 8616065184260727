// Every way in which the browser calls this script goes through here, so that a fault in it never reaches the page.

// The page, or its tests, may replace these later. Playwright's fake clock comes first, and keeps the real ones.
const real = window.__pwClock?.builtins ?? window;
export const { fetch } = window;
export const { performance, clearTimeout: cancel } = real;
export const now = performance.now.bind(performance);
const { setTimeout, requestAnimationFrame: requestFrame } = real;

/** @type {(() => void)[]} */
const drains = [];

export function ignore() {}

/**
 * @template {any[]} Given
 * @template Result
 * @param {(...given: Given) => Result} work
 * @returns {(...given: Given) => Result | undefined}
 */
export function safely(work) {
  return (...given) => {
    try {
      const result = work(...given);
      if (result instanceof Promise) result.catch(ignore);
      return result;
    } catch {
      return undefined;
    }
  };
}

/** @type {(ms: number, work: () => unknown) => number} */
export const later = (ms, work) => setTimeout(safely(work), ms);

/** @param {number} atMostMs */
export const nextFrame = (atMostMs) => new Promise((resolve) => (requestFrame(resolve), setTimeout(resolve, atMostMs)));

/** @type {(target: EventTarget, type: string, listener: (event: any) => unknown) => void} */
export const listen = (target, type, listener) =>
  target.addEventListener(type, safely(listener), { capture: true, passive: true });

/** @param {string} type */
export const canObserve = (type) => PerformanceObserver.supportedEntryTypes.includes(type);

/** @type {(type: string, take: (entry: any) => unknown) => void} */
export function observe(type, take) {
  if (!canObserve(type)) return; // Firefox warns of a type that it lacks
  const observer = new PerformanceObserver((list) => list.getEntries().forEach(safely(take)));
  observer.observe({ type, buffered: true });
  drains.push(() => observer.takeRecords().forEach(safely(take)));
}

/** Takes what the browser has recorded and not yet delivered. */
export function drainObservers() {
  for (const drain of drains) drain();
}
