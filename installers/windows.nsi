; For one user, without an administrator's rights. /S is silent, and /D=FOLDER comes last.
Target amd64-unicode
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor /SOLID lzma

!include LogicLib.nsh
!include MUI2.nsh

AllowSkipFiles off

Var Title  ; The name of the shortcuts and the registry key: geodbscan, geodbscan 2 and so on.

!define UNINSTALL_ROOT_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall"
!define UNINSTALL_KEY "${UNINSTALL_ROOT_KEY}\$Title"
!define UNINSTALLER "$INSTDIR\Uninstall geodbscan.exe"
!define PROJECT_SUFFIX_KEY "Software\Classes\.geodbscan"
!define PROJECT_TYPE_KEY "Software\Classes\geodbscan.Project"
!define OPEN_COMMAND '"$INSTDIR\runtime\pythonw.exe" -m geodbscan_gui "%1"'
!define MAX_INSTALLATIONS 20
!define ICON "$INSTDIR\runtime\geodbscan.ico"
!define MUI_ICON "${PAYLOAD_DIRECTORY}/runtime/geodbscan.ico"
!define MUI_UNICON "${PAYLOAD_DIRECTORY}/runtime/geodbscan.ico"
!define MUI_FINISHPAGE_RUN "$INSTDIR\runtime\pythonw.exe"
!define MUI_FINISHPAGE_RUN_PARAMETERS "-m geodbscan_gui"

Name "geodbscan ${VERSION}"
OutFile "${INSTALLER}"
InstallDir "$LOCALAPPDATA\Programs\geodbscan"
InstallDirRegKey HKCU "${UNINSTALL_ROOT_KEY}\geodbscan" InstallLocation

!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro AbortWithMessage text
  MessageBox MB_ICONSTOP "${text}" /SD IDOK
  SetErrorLevel 2
  Abort "${text}"
!macroend

; Sets $Title to the one that is registered for $INSTDIR, or else to "". $1 is the first free one.
!macro FindTitle
  StrCpy $Title ""
  ${ForEach} $2 ${MAX_INSTALLATIONS} 1 - 1
    StrCpy $3 "geodbscan $2"
    ${IfThen} $2 == 1 ${|} StrCpy $3 "geodbscan" ${|}
    ReadRegStr $4 HKCU "${UNINSTALL_ROOT_KEY}\$3" InstallLocation
    ${If} $4 == $INSTDIR
      StrCpy $Title $3
    ${ElseIf} $4 == ""
    ${OrIfNot} ${FileExists} "$4\Uninstall geodbscan.exe"
      StrCpy $1 $3
    ${EndIf}
  ${Next}
!macroend

; The uninstaller identifies an installation. It is outside runtime, so a failed removal keeps it.
!macro RemoveRuntime
  ${If} ${FileExists} "$INSTDIR\runtime\*.*"
    ${IfNot} ${FileExists} "${UNINSTALLER}"
    ${AndIfNot} ${FileExists} "${ICON}"
      !insertmacro AbortWithMessage "$INSTDIR holds another program. Choose another folder."
    ${EndIf}
    ClearErrors
    Delete "$INSTDIR\runtime\python3??.dll"
    ${If} ${Errors}
      !insertmacro AbortWithMessage "geodbscan is running. Close it, and try again."
    ${EndIf}
    RMDir /r "$INSTDIR\runtime"
    ${If} ${FileExists} "$INSTDIR\runtime\*.*"
      !insertmacro AbortWithMessage "Another program has a file in $INSTDIR open. Close it, and try again."
    ${EndIf}
  ${EndIf}
!macroend

Function .onInstFailed
  SetErrorLevel 2
FunctionEnd

Section
  !insertmacro RemoveRuntime
  StrCpy $1 "geodbscan"
  !insertmacro FindTitle
  ${IfThen} $Title == "" ${|} StrCpy $Title $1 ${|}
  ClearErrors
  SetOutPath "$INSTDIR\runtime"
  WriteUninstaller "${UNINSTALLER}"  ; First, so that a partial installation is recognized.
  File /r "${PAYLOAD_DIRECTORY}/runtime/*"
  FileOpen $0 "$INSTDIR\geodbscan.cmd" w
  FileWrite $0 '@"%~dp0runtime\python.exe" -m geodbscan %*$\r$\n'
  FileClose $0
  ${If} ${Errors}
    !insertmacro AbortWithMessage "Writing to $INSTDIR failed. Check that the disk has 1 GB free, or choose another folder."
  ${EndIf}

  SetOutPath "$PROFILE"  ; The working directory of the shortcuts.
  CreateShortcut "$SMPROGRAMS\$Title.lnk" "$INSTDIR\runtime\pythonw.exe" "-m geodbscan_gui" "${ICON}"
  CreateShortcut "$SMPROGRAMS\$Title command line.lnk" "$SYSDIR\cmd.exe" \
    '/k set "PATH=$INSTDIR;%PATH%" && geodbscan --help'

  WriteRegStr HKCU "${PROJECT_SUFFIX_KEY}" "" "geodbscan.Project"
  WriteRegStr HKCU "${PROJECT_TYPE_KEY}" "" "geodbscan project"
  WriteRegStr HKCU "${PROJECT_TYPE_KEY}\DefaultIcon" "" "${ICON}"
  WriteRegStr HKCU "${PROJECT_TYPE_KEY}\shell\open\command" "" '${OPEN_COMMAND}'
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"  ; SHCNE_ASSOCCHANGED

  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName $Title
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "${ICON}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"${UNINSTALLER}"'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
SectionEnd

Section Uninstall
  !insertmacro RemoveRuntime
  Delete "$INSTDIR\geodbscan.cmd"
  Delete "${UNINSTALLER}"
  RMDir "$INSTDIR"
  ReadRegStr $0 HKCU "${PROJECT_TYPE_KEY}\shell\open\command" ""
  ${If} $0 == '${OPEN_COMMAND}'
    DeleteRegKey HKCU "${PROJECT_TYPE_KEY}"
    DeleteRegKey HKCU "${PROJECT_SUFFIX_KEY}"
  ${EndIf}
  !insertmacro FindTitle
  ${If} $Title != ""
    Delete "$SMPROGRAMS\$Title.lnk"
    Delete "$SMPROGRAMS\$Title command line.lnk"
    DeleteRegKey HKCU "${UNINSTALL_KEY}"
  ${EndIf}
SectionEnd
