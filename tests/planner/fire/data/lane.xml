<?xml version="1.0" encoding="UTF-8"?>
<s:scenario xmlns:s="urn:roborescue:map:scenario">
  <s:fire s:location="101"/>
  <s:firebrigade s:location="200"/>
  <s:policeforce s:location="200"/>
  <s:civilian s:location="102"/>
</s:scenario>
