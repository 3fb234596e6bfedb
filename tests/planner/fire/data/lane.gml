<?xml version="1.0" encoding="UTF-8"?>
<r:map xmlns:r="urn:roborescue:map:gml" xmlns:g="http://www.opengis.net/gml" xmlns:x="http://www.w3.org/1999/xlink">
<r:nodelist>
  <g:Node g:id="1"><g:pointProperty><g:Point><g:coordinates>0,0</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="2"><g:pointProperty><g:Point><g:coordinates>10,0</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="3"><g:pointProperty><g:Point><g:coordinates>10,10</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="4"><g:pointProperty><g:Point><g:coordinates>0,10</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="5"><g:pointProperty><g:Point><g:coordinates>0,-6</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="6"><g:pointProperty><g:Point><g:coordinates>10,-6</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="7"><g:pointProperty><g:Point><g:coordinates>11,0</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="8"><g:pointProperty><g:Point><g:coordinates>23,0</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="9"><g:pointProperty><g:Point><g:coordinates>23,10</g:coordinates></g:Point></g:pointProperty></g:Node>
  <g:Node g:id="10"><g:pointProperty><g:Point><g:coordinates>11,10</g:coordinates></g:Point></g:pointProperty></g:Node>
</r:nodelist>
<r:edgelist>
  <g:Edge g:id="21"><g:directedNode orientation="-" x:href="#1"/><g:directedNode orientation="+" x:href="#2"/></g:Edge>
  <g:Edge g:id="22"><g:directedNode orientation="-" x:href="#2"/><g:directedNode orientation="+" x:href="#3"/></g:Edge>
  <g:Edge g:id="23"><g:directedNode orientation="-" x:href="#3"/><g:directedNode orientation="+" x:href="#4"/></g:Edge>
  <g:Edge g:id="24"><g:directedNode orientation="-" x:href="#4"/><g:directedNode orientation="+" x:href="#1"/></g:Edge>
  <g:Edge g:id="25"><g:directedNode orientation="-" x:href="#1"/><g:directedNode orientation="+" x:href="#5"/></g:Edge>
  <g:Edge g:id="26"><g:directedNode orientation="-" x:href="#5"/><g:directedNode orientation="+" x:href="#6"/></g:Edge>
  <g:Edge g:id="27"><g:directedNode orientation="-" x:href="#6"/><g:directedNode orientation="+" x:href="#2"/></g:Edge>
  <g:Edge g:id="28"><g:directedNode orientation="-" x:href="#7"/><g:directedNode orientation="+" x:href="#8"/></g:Edge>
  <g:Edge g:id="29"><g:directedNode orientation="-" x:href="#8"/><g:directedNode orientation="+" x:href="#9"/></g:Edge>
  <g:Edge g:id="30"><g:directedNode orientation="-" x:href="#9"/><g:directedNode orientation="+" x:href="#10"/></g:Edge>
  <g:Edge g:id="31"><g:directedNode orientation="-" x:href="#10"/><g:directedNode orientation="+" x:href="#7"/></g:Edge>
</r:edgelist>
<r:buildinglist>
  <r:building g:id="101"><g:Face>
    <g:directedEdge orientation="+" x:href="#21" r:neighbour="200"/>
    <g:directedEdge orientation="+" x:href="#22"/>
    <g:directedEdge orientation="+" x:href="#23"/>
    <g:directedEdge orientation="+" x:href="#24"/>
  </g:Face></r:building>
  <r:building g:id="102"><g:Face r:floors="9" r:buildingcode="1">
    <g:directedEdge orientation="+" x:href="#28"/>
    <g:directedEdge orientation="+" x:href="#29"/>
    <g:directedEdge orientation="+" x:href="#30"/>
    <g:directedEdge orientation="+" x:href="#31"/>
  </g:Face></r:building>
</r:buildinglist>
<r:roadlist>
  <r:road g:id="200"><g:Face>
    <g:directedEdge orientation="+" x:href="#25"/>
    <g:directedEdge orientation="+" x:href="#26"/>
    <g:directedEdge orientation="+" x:href="#27"/>
    <g:directedEdge orientation="-" x:href="#21" r:neighbour="101"/>
  </g:Face></r:road>
</r:roadlist>
</r:map>
