"""Input reading: conversion of files and GeoDataFrames to a `Layer`."""
