// Streamlit sends all that changes in one instant as one message, and runs only the fragment that
// changed first. So a click just after a camera's frame would be lost. Here such a message goes to
// the whole page, which runs its fragments too. Streamlit has no public hook for this.
{
  const WHOLE_PAGE = "";
  const app = document.querySelector('[data-testid="stApp"]');
  let node = app?.[Object.keys(app).find((key) => key.startsWith("__reactFiber"))];
  while (node && !node.stateNode?.widgetMgr) node = node.return;
  const widgets = node?.stateNode.widgetMgr;

  if (widgets?.scheduleFlush && !Object.hasOwn(widgets, "scheduleFlush")) {
    const schedule = widgets.scheduleFlush.bind(widgets);
    widgets.scheduleFlush = (fragment, ...rest) => {
      const isShared = widgets.flushScheduled && fragment !== widgets.scheduledFragmentId;
      schedule(fragment, ...rest);
      if (isShared) widgets.scheduledFragmentId = WHOLE_PAGE;
    };
  }
}
