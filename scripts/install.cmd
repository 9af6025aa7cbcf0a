@echo off
rem Installs emulua into .venv.
setlocal
cd /d "%~dp0.."
set "recent=import sys; sys.exit(sys.version_info < (3, 15))"
.venv\Scripts\python -c "%recent%" 2>nul || (py -3 -c "%recent%" 2>nul && py -3 -m venv --clear .venv)
.venv\Scripts\python -c "%recent%" 2>nul || (python -c "%recent%" 2>nul && python -m venv --clear .venv)
.venv\Scripts\python -c "%recent%" 2>nul
if errorlevel 1 (
  echo emulua needs Python 3.15 or later, from python.org or the Microsoft Store. 1>&2
  exit /b 1
)

rem .mcp.json names .venv/bin/python on every system.
if not exist .venv\bin mkdir .venv\bin
if not exist .venv\bin\python.exe copy .venv\Scripts\python.exe .venv\bin\python.exe >nul

fc /b pyproject.toml .venv\installed >nul 2>&1
if not errorlevel 1 exit /b 0
echo Installing emulua into .venv
.venv\Scripts\python -m pip install --quiet --disable-pip-version-check --editable .
if errorlevel 1 exit /b 1
copy /y pyproject.toml .venv\installed >nul
