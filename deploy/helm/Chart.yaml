apiVersion: v2
name: tabmate
description: The backend for a copilot in a browser tab.
version: 0.3.0
appVersion: 0.3.0
