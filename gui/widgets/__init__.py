"""Controls and dialogs shared by the panels and menus."""
