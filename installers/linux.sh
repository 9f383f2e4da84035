#!/bin/sh
# Installs geodbscan for one user, with no Python and no network:  sh THIS_FILE [FOLDER]
set -eu
data_directory=${XDG_DATA_HOME:-$HOME/.local/share}
install_directory=${1:-$data_directory/geodbscan}
bin_directory=$HOME/.local/bin
desktop_file=$data_directory/applications/geodbscan.desktop
mime_file=$data_directory/mime/packages/geodbscan.xml

exit_with_error() { echo "$1" >&2; exit 1; }
quote_for_shell() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }

[ "$(uname -sm)" = "Linux x86_64" ] || exit_with_error "This installer is for Linux on x86-64."
glibc_version=$(getconf GNU_LIBC_VERSION 2>/dev/null || echo 0.0)
[ "${glibc_version##*.}" -ge 34 ] || exit_with_error "geodbscan needs glibc 2.34 or later, as in Ubuntu 22.04 and Debian 12."
if [ -e "$install_directory/runtime" ] || [ -e "$install_directory/uninstall" ]; then
  [ -e "$install_directory/runtime/geodbscan.svg" ] || exit_with_error "$install_directory holds another program: name another folder."
fi
mkdir -p "$install_directory" "$bin_directory" "$data_directory/applications"
install_directory=$(cd "$install_directory" && pwd)

# An earlier version is removed only after this one is fully extracted.
echo "Installing geodbscan in $install_directory"
staging_directory=$(mktemp -d "$install_directory/.unpacking-XXXXXX")
trap 'rm -rf "$staging_directory"' EXIT
archive_line=$(awk '/^# The archive follows/ { print NR + 1; exit }' "$0")
tail -n "+$archive_line" "$0" | tar -xJ --no-same-owner -C "$staging_directory" ||
  exit_with_error "Unpacking failed: check that the disk has 1 GB free, or get the installer again."
rm -rf "$install_directory/runtime"
mv "$staging_directory/runtime" "$install_directory/runtime"

for command in geodbscan geodbscan-gui; do
  launcher=$install_directory/runtime/bin/$command
  printf '#!/bin/sh\nexec %s -m %s "$@"\n' \
    "$(quote_for_shell "$(readlink -f "$install_directory/runtime/bin/python3")")" "$(echo $command | tr - _)" >"$launcher"
  chmod +x "$launcher"
  if [ -e "$bin_directory/$command" ] && [ "$(readlink "$bin_directory/$command")" != "$launcher" ]; then
    echo "$bin_directory/$command is another installation's, and stays. This one's is $launcher"
  else
    ln -sf "$launcher" "$bin_directory/$command"
  fi
done

# If another installation owns the desktop file, use a numbered file name.
icon_line="Icon=$install_directory/runtime/geodbscan.svg"
title=geodbscan
number=1
while [ -e "$desktop_file" ] && ! grep -qxF -- "$icon_line" "$desktop_file" && [ -e "$(sed -n 's/^Icon=//p' "$desktop_file")" ]; do
  number=$((number + 1))
  desktop_file=$data_directory/applications/geodbscan-$number.desktop
  title="geodbscan $number"
done
cat >"$desktop_file" <<END
[Desktop Entry]
Type=Application
Name=$title
Comment=Find clusters in geographic points
Exec="$(printf %s "$install_directory" | sed 's/["`$\\]/\\\\&/g; s/%/%%/g')/runtime/bin/geodbscan-gui" %f
$icon_line
Categories=Science;Geography;
MimeType=application/x-geodbscan-project;
END
mkdir -p "$data_directory/mime/packages"
cat >"$mime_file" <<END
<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-geodbscan-project">
    <comment>geodbscan project</comment>
    <glob pattern="*.geodbscan"/>
  </mime-type>
</mime-info>
END
# A system without a desktop lacks these two programs.
update-mime-database "$data_directory/mime" 2>/dev/null || true
update-desktop-database "$data_directory/applications" 2>/dev/null || true

cat >"$install_directory/uninstall" <<END
#!/bin/sh
install_directory=$(quote_for_shell "$install_directory") bin_directory=$(quote_for_shell "$bin_directory")
if [ ! -f "\$install_directory/runtime/geodbscan.svg" ] || [ ! "\$0" -ef "\$install_directory/uninstall" ]; then
  echo "\$install_directory no longer holds this geodbscan, so nothing is removed. If you moved it, delete it by hand." >&2
  exit 1
fi
for command in geodbscan geodbscan-gui; do
  [ "\$(readlink "\$bin_directory/\$command")" != "\$install_directory/runtime/bin/\$command" ] || rm "\$bin_directory/\$command"
done
for desktop_file in $(quote_for_shell "$data_directory")/applications/geodbscan*.desktop; do
  ! grep -qsxF -- $(quote_for_shell "$icon_line") "\$desktop_file" || rm "\$desktop_file"
done
set -- $(quote_for_shell "$data_directory")/applications/geodbscan*.desktop
[ -e "\$1" ] || rm -f $(quote_for_shell "$mime_file")
update-mime-database $(quote_for_shell "$data_directory/mime") 2>/dev/null
update-desktop-database $(quote_for_shell "$data_directory/applications") 2>/dev/null
rm -rf "\$install_directory/runtime" "\$install_directory/uninstall"
rmdir "\$install_directory" 2>/dev/null
echo "geodbscan is removed. Your results and preferences stay."
END
chmod +x "$install_directory/uninstall"
echo "Done. Start it from the menu, or with $bin_directory/geodbscan-gui. To remove it, run $install_directory/uninstall"
exit 0
# The archive follows.
